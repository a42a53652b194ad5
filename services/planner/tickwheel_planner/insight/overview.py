"""The numbers behind the dashboard's overview."""

import asyncio
from collections import Counter
from collections.abc import Mapping

from tickwheel.insights import Activity, Overview, SlaMiss
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store import Store
from tickwheel.internal.store.events.backlog_samples import sampled_steps
from tickwheel.internal.store.events.counters import (
    ACTIVITY_STEPS,
    LATENESS_BOUNDS_MS,
    STEP_MS,
    activity_counters,
    recent_sla_misses,
)
from tickwheel.internal.store.queries.listing import add_counts
from tickwheel_planner.insight.coming_load import coming_load
from tickwheel_planner.insight.data_loss import data_loss_info
from tickwheel_planner.job_views import job_stats

_COUNTERS = ("completed", "failed", "deadlettered", "skipped", "missed", "sla_missed")
_BUCKET_EDGES_MS = [0, *LATENESS_BOUNDS_MS, LATENESS_BOUNDS_MS[-1]]


async def overview(store: Store, tenant: str) -> Overview:
    queue_ids = list(await store.queues.of_tenant(tenant))
    now_ms = int(store.clock.now())
    steps = range(now_ms // STEP_MS - ACTIVITY_STEPS + 1, now_ms // STEP_MS + 1)
    counter_sets, sampled, queue_counts, load, misses = await asyncio.gather(
        store.outbox.read_counters([activity_counters(tenant, step) for step in steps]),
        sampled_steps(store.shards, steps),
        store.listing.count(queue_ids),
        coming_load(store, queue_ids, now_ms),
        recent_sla_misses(store.shards, tenant, now_ms),
    )
    whole: Counter[str] = Counter()
    for counter_set in counter_sets:
        whole.update(counter_set)
    counts = add_counts(queue_counts.values())
    return Overview(
        at=as_datetime(now_ms),
        step_seconds=STEP_MS // 1000,
        series=[
            _activity(step, counter_set, step in sampled) for step, counter_set in zip(steps, counter_sets, strict=True)
        ],
        totals=_activity(steps[0], whole, has_backlog=False),
        counts=job_stats(counts),
        oldest_pending_seconds=counts.oldest_pending_ms / 1000 if counts.pending else None,
        load=load,
        data_loss=await data_loss_info(store),
        sla_misses=[
            SlaMiss(schedule=miss.schedule, count=miss.times, last_missed_at=as_datetime(miss.last_minute_ms))
            for miss in misses
        ],
    )


def _activity(step: int, counter_set: Mapping[str, int], has_backlog: bool) -> Activity:
    histogram = sorted((int(field), count) for field, count in counter_set.items() if field.isdigit())
    return Activity(
        at=as_datetime(step * STEP_MS),
        **{name: counter_set.get(name, 0) for name in _COUNTERS},
        pending=counter_set.get("pending", 0) if has_backlog else None,
        processing=counter_set.get("processing", 0) if has_backlog else None,
        lateness_p50_ms=_percentile(histogram, 0.50),
        lateness_p95_ms=_percentile(histogram, 0.95),
        lateness_p99_ms=_percentile(histogram, 0.99),
    )


def _percentile(histogram: list[tuple[int, int]], share: float) -> float | None:
    """Return a percentile, interpolated between the least and the greatest whole millisecond of its bucket."""
    rank = share * sum(count for _, count in histogram)
    for bucket, count in histogram:
        if rank <= count:
            least, beyond = _BUCKET_EDGES_MS[bucket : bucket + 2]
            return round(least + max(0, beyond - 1 - least) * rank / count, 1)
        rank -= count
    return None
