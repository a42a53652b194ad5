"""Where many schedules fall due in the same second."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tickwheel.insights import Finding
from tickwheel.internal.model.fields import as_datetime
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.clashes import MOST_TIMES
from tickwheel_planner.insight.forecast.recurrence import recurrence
from tickwheel_planner.insight.forecast.runs import Run, Timeline

_SMALLEST_HERD = 10
# A steady load is no herd, however high: a herd is this many times the average second of its minute.
_PEAK_RATIO = 4
_MOST_NAMED = 10


def find_herds(timelines: Sequence[Timeline], most: int, sampled_share: float) -> tuple[list[Finding], int]:
    """Return the `most` largest herds, earliest first, and how many there are in all.

    `sampled_share` is the share of the active schedules that `timelines` stands for.
    """
    due: defaultdict[int, list[Run]] = defaultdict(list)
    of_minute: Counter[int] = Counter()
    for timeline in timelines:
        for start_ms in timeline.starts:
            due[start_ms // 1000].append(Run(start_ms, timeline))
            of_minute[start_ms // 60_000] += 1
    seconds_of_herd = defaultdict(list)
    for second, runs in sorted(due.items()):
        if len(runs) >= max(_SMALLEST_HERD, _PEAK_RATIO * of_minute[second // 60] / 60):
            seconds_of_herd[tuple(run.timeline for run in runs)].append(second)
    largest = sorted(seconds_of_herd.values(), key=lambda seconds: -len(due[seconds[0]]))[:most]
    cut = [timeline for timeline in timelines if timeline.is_cut]
    return [_finding(seconds, due, cut, sampled_share) for seconds in sorted(largest)], len(seconds_of_herd)


def _finding(
    seconds: list[int], due: Mapping[int, list[Run]], cut: Sequence[Timeline], sampled_share: float
) -> Finding:
    runs, times = list(_runs_in(seconds[0], due, cut)), [second * 1000 for second in seconds]
    names, zone = [run.timeline.name for run in runs], runs[0].timeline.zone
    is_sample, is_cut = sampled_share < 1, any(run.timeline.is_cut for run in runs)
    when = recurrence(times, zone, runs[:_MOST_NAMED], is_cut)
    summary = f"{len(runs):,} schedules fall due together {when}: {words.listed([repr(name) for name in names])}."
    if is_sample:
        estimate = float(f"{len(runs) / sampled_share:.2g}")
        summary = f"At least {summary} Judging by that sample, there are about {max(len(runs), estimate):,.0f}."
    # A second in which no schedule of a sample is due may be full of others.
    free_second = None if is_sample else _free_second(seconds, due, cut)
    advice = "Give them jitter_seconds to spread them out"
    return Finding(
        kind="herd",
        summary=summary,
        advice=f"{advice}; {words.time_of_day(free_second * 1000, zone)} is free." if free_second else f"{advice}.",
        schedule=None,
        others=names[:_MOST_NAMED],
        key=None,
        count=len(times),
        count_is_at_least=is_cut,
        times=list(map(as_datetime, times[:MOST_TIMES])),
        size=len(runs),
        size_is_at_least=is_sample,
        free_at=as_datetime(free_second * 1000) if free_second else None,
    )


def _free_second(seconds: list[int], due: Mapping[int, list[Run]], cut: Sequence[Timeline]) -> int | None:
    """Return a second after the herd's first that is as free after each of its others."""
    # A whole minute is easier to write in cron, so those are tried first.
    offsets: list[int] = [*range(60, 3600, 60), *range(1, 60)]
    for offset in offsets:
        if not any(second + offset in due for second in seconds) and not any(_runs_in(seconds[0] + offset, due, cut)):
            return seconds[0] + offset
    return None


def _runs_in(second: int, due: Mapping[int, list[Run]], cut: Sequence[Timeline]) -> Iterator[Run]:
    """Yield the runs that fall due in a second, including those of schedules that were not followed this far."""
    yield from due.get(second, ())
    for timeline in cut:
        start_ms = timeline.first_start_from(second * 1000) if timeline.starts[-1] // 1000 < second else None
        if start_ms and start_ms // 1000 == second:
            yield Run(start_ms, timeline)
