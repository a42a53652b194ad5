"""A month's totals, by schedule or by job type."""

import asyncio
import calendar
import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Literal

from tickwheel.insights import ReliabilityReport, ReliabilityRow
from tickwheel.internal.store import Store
from tickwheel.internal.store.events.counters import scan_counters, schedule_counters, type_counters
from tickwheel.internal.timing.instants import to_day

_COUNTERS = (
    *("completed", "on_time", "sla_missed", "retries", "retries_succeeded", "lost_lease_reruns"),
    *("skipped", "missed", "deadlettered", "cancelled"),
)


async def reliability(
    store: Store, tenant: str, month: date, by: Literal["schedule", "type"], limit: int, after: str = ""
) -> ReliabilityReport:
    """`month` is its first day. The rows are the first `limit` whose names come after `after`."""
    _, days = calendar.monthrange(month.year, month.month)
    of_types = [type_counters(tenant, to_day(month) + day) for day in range(days)]
    names = of_types if by == "type" else [schedule_counters(tenant, f"{month:%Y-%m}")]
    total: Counter[str] = Counter()
    counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    async for field, count in scan_counters(store.shards, names):
        name, _, counter = field.rpartition("\t")
        total[counter] += count
        if name > after:
            counts[name][counter] = counts[name].get(counter, 0) + count
    rows = await asyncio.to_thread(lambda: [_row(name, counts[name]) for name in heapq.nsmallest(limit, counts)])
    return ReliabilityReport(
        month=f"{month:%Y-%m}",
        by=by,
        tenant=tenant,
        rows=rows,
        has_more=len(counts) > limit,
        total=_row("total", total),
        all_jobs=_row("all jobs", total if by == "type" else await _add_up(store, of_types)),
    )


async def _add_up(store: Store, names: list[str]) -> Counter[str]:
    total: Counter[str] = Counter()
    async for field, count in scan_counters(store.shards, names):
        total[field.rpartition("\t")[2]] += count
    return total


def _row(name: str, counter_set: Mapping[str, int]) -> ReliabilityRow:
    counts = {counter: counter_set.get(counter, 0) for counter in _COUNTERS}
    judged = counts["on_time"] + counts["sla_missed"]
    return ReliabilityRow(
        name=name,
        runs=counts["completed"] + counts["deadlettered"],
        on_time_rate=counts["on_time"] / judged if judged else None,
        **counts,
    )
