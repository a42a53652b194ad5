"""Where many schedules fall due in the same second."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from tickwheel.insights import Finding
from tickwheel.models.fields import as_datetime
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.clashes import MOST_TIMES
from tickwheel_planner.insight.forecast.recurrence import recurrence
from tickwheel_planner.insight.forecast.runs import Course, Run

_SMALLEST_HERD = 10
# A steady load is no herd, however high: a herd is this many times the average second of its minute.
_PEAK_RATIO = 4
_MOST_NAMED = 10


def find_herds(courses: Sequence[Course], most: int) -> tuple[list[Finding], int]:
    """The `most` largest herds, earliest first, and how many there are in all."""
    due: defaultdict[int, list[Run]] = defaultdict(list)
    of_minute: Counter[int] = Counter()
    for course in courses:
        for start_ms in course.starts:
            due[start_ms // 1000].append(Run(start_ms, course))
            of_minute[start_ms // 60_000] += 1
    seconds_of_herd = defaultdict(list)
    for second, runs in sorted(due.items()):
        if len(runs) >= max(_SMALLEST_HERD, _PEAK_RATIO * of_minute[second // 60] / 60):
            seconds_of_herd[tuple(run.course for run in runs)].append(second)
    largest = sorted(seconds_of_herd.values(), key=lambda seconds: -len(due[seconds[0]]))[:most]
    return [_finding(seconds, due) for seconds in sorted(largest)], len(seconds_of_herd)


def _finding(seconds: list[int], due: Mapping[int, list[Run]]) -> Finding:
    runs, times = due[seconds[0]], [second * 1000 for second in seconds]
    names, zone = [run.course.name for run in runs], runs[0].course.zone
    # A whole minute is easier to write in cron, so those are tried first.
    later = (seconds[0] + offset for offset in (*range(60, 3600, 60), *range(1, 60)))
    free_second = next((second for second in later if second not in due), None)
    advice = "Give them jitter_seconds to spread them out"
    return Finding(
        kind="herd",
        summary=f"{len(runs):,} schedules fall due together {recurrence(times, zone, runs[:_MOST_NAMED])}: "
        f"{words.listed([repr(name) for name in names])}.",
        advice=f"{advice}; {words.time_of_day(free_second * 1000, zone)} is free." if free_second else f"{advice}.",
        schedule=None,
        others=names[:_MOST_NAMED],
        key=None,
        count=len(times),
        times=list(map(as_datetime, times[:MOST_TIMES])),
        size=len(runs),
        free_at=as_datetime(free_second * 1000) if free_second else None,
    )
