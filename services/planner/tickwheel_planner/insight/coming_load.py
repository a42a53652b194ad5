"""How much falls due in each minute of the next hour."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from tickwheel.insights import ComingLoad, MinuteLoad
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store import Store
from tickwheel.internal.store.events.counters import MINUTE_MS
from tickwheel.internal.store.queries.surveys import Surveys
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule

_MINUTES = 60
_MOST_SCHEDULES, _BATCH = 1000, 100
# The cost of reading and walking a schedule varies a hundredfold, so the sample also ends after this much CPU time.
_CPU_SECONDS = 0.03


async def coming_load(store: Store, queue_ids: Sequence[str], now_ms: int) -> ComingLoad:
    surveys, from_ms = Surveys(store.shards), now_ms - now_ms % MINUTE_MS
    wheel, sample = await asyncio.gather(
        surveys.wheel_load(queue_ids, from_ms, _MINUTES), surveys.active_schedules(queue_ids, _MOST_SCHEDULES)
    )
    occurrences, looked_at, started = [0] * _MINUTES, 0, time.thread_time()
    while looked_at < len(sample.ids) and (not looked_at or time.thread_time() - started < _CPU_SECONDS):
        batch = sample.ids[looked_at : looked_at + _BATCH]
        looked_at += len(batch)
        for schedule in (await store.schedules.read(batch, progress=False)).values():
            with suppress(Damaged):
                _add_due_times(occurrences, schedule, from_ms, now_ms)

    notes = ["Jobs are estimated from a sample of the coming seconds."] if wheel.is_estimate else []
    if looked_at < sample.total:
        notes.append(f"Occurrences are estimated from {looked_at:,} of the {sample.total:,} active schedules.")
    scale = sample.total / max(looked_at, 1)
    minutes = [
        MinuteLoad(at=as_datetime(from_ms + minute * MINUTE_MS), jobs=jobs, occurrences=round(count * scale))
        for minute, (jobs, count) in enumerate(zip(wheel.jobs_by_minute, occurrences, strict=True))
    ]
    return ComingLoad(minutes=minutes, is_estimate=bool(notes), note=" ".join(notes) or None)


def _add_due_times(by_minute: list[int], schedule: StoredSchedule, from_ms: int, now_ms: int) -> None:
    spec, plan = schedule.spec, schedule.plan
    # These are nominal times. Times up to the cursor already have jobs, which were counted in the wheel.
    first_ms, after_ms = from_ms - plan.jitter_ms, max(plan.cursor_ms, now_ms - plan.jitter_ms)
    last_ms = first_ms + _MINUTES * MINUTE_MS - 1
    left = spec.count_between(after_ms, last_ms, plan.created_ms)
    if left < _MINUTES:
        for _ in range(left):
            if occurrence := schedule.next_after(after_ms):
                after_ms = occurrence.at_ms
                by_minute[(after_ms - first_ms) // MINUTE_MS] += 1
        return
    for minute in range(_MINUTES):
        starts_ms = first_ms + minute * MINUTE_MS
        by_minute[minute] += spec.count_between(
            max(after_ms, starts_ms - 1), starts_ms + MINUTE_MS - 1, plan.created_ms
        )
