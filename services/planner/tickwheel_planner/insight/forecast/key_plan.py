"""The coming runs of one key: which of them meet, and when the key is free."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tickwheel.internal.model.backoff import Backoff
from tickwheel_planner.insight.forecast.runs import Course, Run

_RETRIES_FOLLOWED = 3
_FEWEST_RETRY_CHECKS, _MOST_RETRY_CHECKS = 31, 2100
_MOST_PROBES, _MOST_SCANNED = 200, 2000


class Clash(NamedTuple):
    """`run`, or its retry number `retry`, wants the key at `at_ms`, and meets `other`."""

    run: Run
    other: Run
    at_ms: int
    retry: int = 0


class _Hold(NamedTuple):
    from_ms: int
    until_ms: int
    run: Run
    # This is the run that it waits for until `from_ms`.
    behind: Run


class KeyPlan:
    def __init__(self, courses: Sequence[Course]) -> None:
        self._courses = courses
        runs = [Run(start, course) for course in courses for start in course.starts]
        runs += [Run(course.under_way_ms, course) for course in courses if course.under_way_ms]
        # Of runs that fall due together, the longest is taken to get the key.
        self._runs = sorted(runs, key=lambda run: (run.start_ms, -run.course.hold_ms))
        self._starts = [run.start_ms for run in self._runs]
        # Each entry is the latest end among the runs up to it, which lets a search skip all that are over.
        self._busy_until = list(accumulate((run.end_ms for run in self._runs), max))

    def collisions(self) -> Iterator[Clash]:
        """Simulate the runs under their overlap rules, and yield each one that finds the key held."""
        holds: list[_Hold] = []
        waits_until: dict[Course, int] = {}
        for run in self._runs:
            start_ms, course = run
            del holds[: bisect_right(holds, start_ms, key=_until)]
            if len(holds) < min([course.limit, *(hold.run.course.limit for hold in holds[:1])]):
                insort(holds, _Hold(start_ms, run.end_ms, run, run), key=_until)
                continue
            hold, overlap = holds[0], course.schedule.spec.overlap
            other = hold.run if hold.from_ms <= start_ms else hold.behind
            if start_ms != course.under_way_ms:
                yield Clash(run, other, start_ms)
            if overlap == "skip" or (overlap == "wait" and waits_until.get(course, 0) > start_ms):
                continue
            from_ms = waits_until[course] = start_ms if overlap == "replace" else hold.until_ms
            del holds[0]
            insort(holds, _Hold(from_ms, from_ms + course.hold_ms, run, other), key=_until)

    def retry_clashes(self, course: Course) -> Iterator[Clash]:
        """Yield each run's first retry that meets another run, assuming that every attempt fails at its very end."""
        spec = course.schedule.spec
        delays = [retry_delay_ms(course, retry + 1) for retry in range(min(spec.max_retries, _RETRIES_FOLLOWED))]
        # The higher the limit, the more runs each check must count.
        for start_ms in course.starts[: max(_FEWEST_RETRY_CHECKS, _MOST_RETRY_CHECKS // course.limit)]:
            run, at_ms = Run(start_ms, course), start_ms
            for retry, delay_ms in enumerate(delays, 1):
                at_ms += course.duration_ms + delay_ms
                if other := self._blocker(course, at_ms, run):
                    yield Clash(run, other, at_ms, retry)
                    break

    def delay_until_free(self, clashes: Sequence[Clash], grain_ms: int) -> int | None:
        """Return the least delay, in whole grains, that takes all of one schedule's clashes clear of other runs."""
        delay_ms, course = 0, clashes[0].run.course
        for _ in range(_MOST_PROBES):
            # A schedule's runs move together, so only a retry can meet one of them.
            met = (
                other.end_ms - clash.at_ms
                for clash in clashes
                if (other := self._blocker(course, clash.at_ms + delay_ms, clash.run if clash.retry else None))
            )
            if (needed_ms := next(met, None)) is None:
                followed_ms = min(
                    (each.starts[-1] for each in self._courses if each.is_cut and each is not course), default=0
                )
                return None if 0 < followed_ms < clashes[0].at_ms + delay_ms + course.hold_ms else delay_ms
            delay_ms = -(-needed_ms // grain_ms) * grain_ms
        return None

    def _blocker(self, course: Course, at_ms: int, but: Run | None) -> Run | None:
        """Return a run that, with enough others, fills the key during an attempt that starts at `at_ms`.

        `but` is the one run of the course not to count, or None to count none of them.
        """
        first = bisect_right(self._busy_until, at_ms)
        met = []
        for place in range(first, bisect_left(self._starts, at_ms + course.hold_ms))[:_MOST_SCANNED]:
            run = self._runs[place]
            if run.end_ms > at_ms and (run != but if but else run.course is not course):
                met.append(run)
                if len(met) >= min(course.limit, run.course.limit):
                    return min(met, key=lambda run: run.end_ms)
        return None


def retry_delay_ms(course: Course, retry: int) -> int:
    """Return the delay before a retry, with half of its jitter if it has any."""
    return (course.schedule.spec.backoff or Backoff()).delay_ms(retry, lambda: 0.5)


def _until(hold: _Hold) -> int:
    return hold.until_ms
