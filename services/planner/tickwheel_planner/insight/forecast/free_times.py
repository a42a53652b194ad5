"""Where a schedule can move to, so that it and its retries meet no other run of its key."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from tickwheel.internal.timing.instants import DAY_MS
from tickwheel_planner.insight.forecast.key_plan import RETRIES_FOLLOWED, retry_delay_ms
from tickwheel_planner.insight.forecast.runs import Run, Timeline

_YEAR_MS = 366 * DAY_MS
# A shorter pause between two attempts is too narrow to put another run in.
_SHORTEST_PAUSE_MS = 300_000
_SPARE_PROBES = 2000

# From a time up to, but not including, another.
Span = tuple[int, int]


class Gap(NamedTuple):
    """The least and the greatest delay that is free."""

    least_ms: int
    most_ms: int


class KeyYear:
    """A year of one key's runs, or as many as `most_runs` allows.

    The forecast's own period would be too short: a time that is free this week may be taken on the first of the month.
    """

    def __init__(self, timelines: Sequence[Timeline], from_ms: int, most_runs: int) -> None:
        self._limit = min(timeline.limit for timeline in timelines)
        self._attempts = {timeline: _attempts(timeline) for timeline in timelines}
        # An earlier run counts while its retries may last.
        of_each = (_runs_from(timeline, from_ms - self._attempts[timeline][-1][1]) for timeline in timelines)
        in_order = heapq.merge(*of_each, key=lambda run: run.start_ms)
        runs = list(islice(takewhile(lambda run: run.start_ms < from_ms + _YEAR_MS, in_order), most_runs))
        # This is None if the whole year was followed.
        self.until_ms = runs[-1].start_ms if len(runs) == most_runs else None
        self._starts: dict[Timeline, list[int]] = {timeline: [] for timeline in timelines}
        for start_ms, timeline in runs:
            self._starts[timeline].append(start_ms)

    def gap_for_runs(self, moved: Timeline, at_ms: int, grain_ms: int, *, with_retries: bool) -> Gap | None:
        """Find a delay for every run of a schedule. Two retries may still meet, since that takes two failures."""
        first, *retries = self._attempts[moved]
        others = [timeline for timeline in self._starts if timeline is not moved]
        needs = [(self._spans(moved, [first]), self._taken(others, others if with_retries else []))]
        if with_retries and retries:
            needs.append((self._spans(moved, retries), self._taken(others, [])))
        return _find_gap(needs, grain_ms, self._longest_delay(at_ms + moved.hold_ms))

    def gap_for_retry(self, moved: Timeline, start_ms: int, at_ms: int, grain_ms: int) -> Gap | None:
        """Find a delay for the retry at `at_ms` of the run at `start_ms`, and for the same retry of every other run."""
        spans = self._spans(moved, [(at_ms - start_ms, at_ms - start_ms + moved.hold_ms)])
        taken = self._taken(self._starts, [timeline for timeline in self._starts if timeline is not moved])
        return _find_gap([(spans, taken)], grain_ms, self._longest_delay(at_ms + moved.hold_ms))

    def _longest_delay(self, end_ms: int) -> int:
        return DAY_MS - 1 if self.until_ms is None else min(DAY_MS - 1, self.until_ms - end_ms)

    def _spans(self, timeline: Timeline, attempts: Sequence[Span]) -> list[Span]:
        return [(start + begin, start + end) for start in self._starts[timeline] for begin, end in attempts]

    def _taken(self, timelines: Iterable[Timeline], retried: Iterable[Timeline]) -> list[Span]:
        """Return, in order, when these schedules fill the key if those in `retried` keep failing."""
        edges, failing = list[tuple[int, int]](), set(retried)
        for timeline in timelines:
            attempts = self._attempts[timeline]
            for begin, end in self._spans(timeline, attempts if timeline in failing else attempts[:1]):
                edges += (begin, 1), (end, -1)
        taken, holders, since_ms = [], 0, 0
        for at_ms, change in sorted(edges):
            holders += change
            if change > 0 and holders == self._limit:
                since_ms = at_ms
            elif change < 0 and holders == self._limit - 1:
                taken.append((since_ms, at_ms))
        return taken


def _runs_from(timeline: Timeline, from_ms: int) -> Iterator[Run]:
    start_ms = timeline.first_start_from(from_ms)
    while start_ms is not None:
        yield Run(start_ms, timeline)
        start_ms = timeline.first_start_from(start_ms + 1)


def _attempts(timeline: Timeline) -> list[Span]:
    """Return when each attempt of a run may hold the key, counted from its start.

    That allows for the backoff's jitter, and for an attempt that fails at once as well as one that fails at its end.
    """
    attempts, earliest = [(0, timeline.hold_ms)], 0
    for retry in range(1, min(timeline.schedule.spec.max_retries, RETRIES_FOLLOWED) + 1):
        delays, ended = [retry_delay_ms(timeline, retry, chance) for chance in (0, 1)], attempts[-1][1]
        earliest += min(delays)
        begin = earliest if earliest - ended >= _SHORTEST_PAUSE_MS else ended
        attempts.append((begin, ended + max(delays) + timeline.hold_ms))
    return attempts


def _find_gap(needs: Sequence[tuple[list[Span], list[Span]]], grain_ms: int, longest_ms: int) -> Gap | None:
    """Each need is some spans to delay, and the spans that they must keep clear of. Delays are in whole grains."""
    checks = [(span, taken) for spans, taken in needs for span in spans]
    delay_ms, room_ms, passed = grain_ms, math.inf, 0
    # It goes round the checks until all have passed with one delay.
    for probe in range(_SPARE_PROBES + 4 * len(checks) if checks else 0):
        (begin, end), taken = checks[probe % len(checks)]
        place = bisect_right(taken, begin + delay_ms, key=lambda span: span[1])
        next_begin, next_end = taken[place] if place < len(taken) else (math.inf, 0)
        if next_begin < end + delay_ms:
            delay_ms, room_ms, passed = -((begin - next_end) // grain_ms) * grain_ms, math.inf, 0
        else:
            room_ms, passed = min(room_ms, next_begin - end), passed + 1
        if delay_ms > longest_ms:
            break
        if passed == len(checks):
            return Gap(delay_ms, int(min(room_ms, longest_ms)) // grain_ms * grain_ms)
    return None
