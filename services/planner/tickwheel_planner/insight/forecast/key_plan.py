"""The coming runs of one key: which of them meet."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tickwheel.internal.model.backoff import Backoff
from tickwheel_planner.insight.forecast.runs import Run, Timeline

RETRIES_FOLLOWED = 3
_FEWEST_RETRY_CHECKS, _MOST_RETRY_CHECKS = 31, 2100
_MOST_SCANNED = 2000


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
    def __init__(self, timelines: Sequence[Timeline]) -> None:
        self.timelines = timelines
        runs = [Run(start, timeline) for timeline in timelines for start in timeline.starts]
        runs += [Run(timeline.under_way_ms, timeline) for timeline in timelines if timeline.under_way_ms]
        # Of runs that fall due together, the longest is taken to get the key.
        self._runs = sorted(runs, key=lambda run: (run.start_ms, -run.timeline.hold_ms))
        self._starts = [run.start_ms for run in self._runs]
        # Each entry is the latest end among the runs up to it, which lets a search skip all that are over.
        self._busy_until = list(accumulate((run.end_ms for run in self._runs), max))

    def collisions(self) -> Iterator[Clash]:
        """Simulate the runs under their overlap rules, and yield each one that finds the key held."""
        holds: list[_Hold] = []
        waits_until: dict[Timeline, int] = {}
        for run in self._runs:
            start_ms, timeline = run
            del holds[: bisect_right(holds, start_ms, key=_until)]
            if len(holds) < min([timeline.limit, *(hold.run.timeline.limit for hold in holds[:1])]):
                insort(holds, _Hold(start_ms, run.end_ms, run, run), key=_until)
                continue
            hold, overlap = holds[0], timeline.schedule.spec.overlap
            other = hold.run if hold.from_ms <= start_ms else hold.behind
            if start_ms != timeline.under_way_ms:
                yield Clash(run, other, start_ms)
            if overlap == "skip" or (overlap == "wait" and waits_until.get(timeline, 0) > start_ms):
                continue
            from_ms = waits_until[timeline] = start_ms if overlap == "replace" else hold.until_ms
            del holds[0]
            insort(holds, _Hold(from_ms, from_ms + timeline.hold_ms, run, other), key=_until)

    def retry_clashes(self, timeline: Timeline) -> Iterator[Clash]:
        """Yield each run's first retry that meets another run, assuming that every attempt fails at its very end."""
        spec = timeline.schedule.spec
        delays = [retry_delay_ms(timeline, retry + 1) for retry in range(min(spec.max_retries, RETRIES_FOLLOWED))]
        for start_ms in timeline.starts[: retry_checks(timeline)]:
            run, at_ms = Run(start_ms, timeline), start_ms
            for retry, delay_ms in enumerate(delays, 1):
                at_ms += timeline.duration_ms + delay_ms
                if other := self._blocker(timeline, at_ms, run):
                    yield Clash(run, other, at_ms, retry)
                    break

    def _blocker(self, timeline: Timeline, at_ms: int, but: Run) -> Run | None:
        """Return a run that, with enough others, fills the key during an attempt that starts at `at_ms`."""
        first = bisect_right(self._busy_until, at_ms)
        met = []
        for place in range(first, bisect_left(self._starts, at_ms + timeline.hold_ms))[:_MOST_SCANNED]:
            run = self._runs[place]
            if run.end_ms > at_ms and run != but:
                met.append(run)
                if len(met) >= min(timeline.limit, run.timeline.limit):
                    return min(met, key=lambda run: run.end_ms)
        return None


def retry_checks(timeline: Timeline) -> int:
    """Return how many runs have their retries checked. The higher the limit, the more each check must count."""
    return max(_FEWEST_RETRY_CHECKS, _MOST_RETRY_CHECKS // timeline.limit)


def retry_delay_ms(timeline: Timeline, retry: int, chance: float = 0.5) -> int:
    """Return the delay before a retry, by default with half of its jitter if it has any."""
    return (timeline.schedule.spec.backoff or Backoff()).delay_ms(retry, lambda: chance)


def _until(hold: _Hold) -> int:
    return hold.until_ms
