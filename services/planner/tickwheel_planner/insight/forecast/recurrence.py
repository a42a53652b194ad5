"""Saying in a few words when something happens: on Mondays at 10:00."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from tickwheel.internal.timing.instants import to_local, to_ms
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.runs import Run

_DAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")


def recurrence(times: Sequence[int], zone: str, first_runs: Sequence[Run], is_at_least: bool) -> str:
    """Say when the times recur.

    `first_runs` meet at the first of the times. Their schedules tell whether that recurs beyond the period.
    `is_at_least` says that the period may have more times than these.
    """
    hours = sorted({words.time_of_day(at_ms, zone) for at_ms in times[:100]})
    if len(hours) <= 3 and _recurs(first_runs, 7) and _recurs(first_runs, 14):
        weekday = to_local(times[0], zone).weekday()
        days = {to_local(at_ms, zone).weekday() for at_ms in times}
        days |= {(weekday + later) % 7 for later in range(1, 7) if _recurs(first_runs, later)}
        return f"{_weekdays(days)} at {words.listed(hours)} {zone}"
    first = words.moment(times[0], zone)
    if len(times) == 1:
        return f"at least once, on {first}" if is_at_least else f"on {first}"
    gaps = {later - earlier for earlier, later in pairwise(times)}
    if len(times) > 2 and len(gaps) == 1:
        return f"every {words.span(gaps.pop())} from {first}"
    return f"{'at least ' if is_at_least else ''}{len(times):,} times, first on {first}"


def _recurs(runs: Sequence[Run], days: int) -> bool:
    # Added to a local time, days keep the time of day across a change of the clocks.
    later = ((timeline, to_ms(to_local(start_ms, timeline.zone) + timedelta(days=days))) for start_ms, timeline in runs)
    return all(timeline.first_start_from(at_ms) == at_ms for timeline, at_ms in later)


def _weekdays(days: set[int]) -> str:
    if len(days) == len(_DAYS):
        return "every day"
    return "on weekdays" if days == set(range(5)) else "on " + words.listed([_DAYS[day] for day in sorted(days)], 6)
