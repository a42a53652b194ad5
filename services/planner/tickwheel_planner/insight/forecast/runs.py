"""The coming runs of each schedule, as far as there is room to follow them."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from tickwheel.internal.store.events.counters import MINUTE_MS
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule

_MOST_RUNS = 50_000
# A schedule that is alone on its key repeats itself. One that shares it is followed every minute for a week.
_MOST_ALONE, _MOST_SHARING = 700, 10_100


@dataclass(eq=False)
class Timeline:
    """A schedule over the forecast's period. Its times include its jitter."""

    schedule: StoredSchedule
    measured_ms: list[int]
    total: int
    starts: list[int] = field(default_factory=list)
    # This is the start of a run that is presumably still under way as the period begins.
    under_way_ms: int | None = None

    def __post_init__(self) -> None:
        spec = self.schedule.spec
        self.name, self.key, self.zone, self.limit = spec.name, spec.job_key, spec.timezone, spec.key_limit
        self.takes_key = spec.overlap != "allow"
        median_ms = statistics.median(self.measured_ms or [0])
        # A long duration is rounded to seconds, so that a few milliseconds cannot put the free time off by a minute.
        self.duration_ms = int(round(median_ms, -3 if median_ms >= MINUTE_MS else 0))
        # Two runs that fall due together collide, however short they are.
        self.hold_ms = max(1, self.duration_ms)

    @property
    def is_cut(self) -> bool:
        """Whether it has runs in the period beyond those in `starts`."""
        return 0 < len(self.starts) < self.total

    def first_start_from(self, at_ms: int) -> int | None:
        jitter_ms = self.schedule.plan.jitter_ms
        found = self.schedule.next_after(at_ms - jitter_ms - 1)
        return found.at_ms + jitter_ms if found else None


class Run(NamedTuple):
    start_ms: int
    timeline: Timeline

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.timeline.hold_ms


def follow(
    schedules: Iterable[StoredSchedule], durations: Mapping[str, list[int]], from_ms: int, until_ms: int
) -> list[Timeline]:
    """Return each schedule's coming runs, in order of name. Damaged schedules are left out."""
    timelines = []
    for schedule in schedules:
        with suppress(Damaged):
            plan = schedule.plan
            total = schedule.spec.count_between(from_ms - plan.jitter_ms, until_ms - plan.jitter_ms, plan.created_ms)
            timelines.append(Timeline(schedule, durations.get(schedule.id, []), total))
    on_key = Counter(timeline.key for timeline in timelines if timeline.takes_key)
    wanted = [min(timeline.total, _MOST_SHARING if on_key[timeline.key] > 1 else _MOST_ALONE) for timeline in timelines]
    share = fair_share(wanted, _MOST_RUNS)
    for timeline, count in zip(timelines, wanted, strict=True):
        _walk(timeline, from_ms, min(count, share))
    return sorted(timelines, key=lambda timeline: timeline.name)


def fair_share(wanted: Sequence[int], budget: int) -> int:
    """Return the most that anyone can have, once those who want less have theirs."""
    for served, amount in enumerate(sorted(wanted)):
        if amount > (share := budget // (len(wanted) - served)):
            return share
        budget -= amount
    return max(wanted, default=0)


def _walk(timeline: Timeline, from_ms: int, count: int) -> None:
    schedule, plan = timeline.schedule, timeline.schedule.plan
    after_ms = from_ms - plan.jitter_ms
    for earlier in schedule.spec.last_between(
        max(plan.created_ms, after_ms - timeline.duration_ms), after_ms, plan.created_ms, 1
    ):
        timeline.under_way_ms = earlier.at_ms + plan.jitter_ms
    while len(timeline.starts) < count and (occurrence := schedule.next_after(after_ms)):
        after_ms = occurrence.at_ms
        timeline.starts.append(after_ms + plan.jitter_ms)
