"""Collisions on a key, and retries that land on another run, in words."""

from collections.abc import Sequence
from typing import Literal

from tickwheel.insights import Finding
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store.events.counters import MINUTE_MS
from tickwheel.internal.timing.instants import to_local
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.key_plan import Clash, KeyPlan, retry_delay_ms
from tickwheel_planner.insight.forecast.recurrence import recurrence
from tickwheel_planner.insight.forecast.runs import Course

MOST_TIMES = 100
_CLASHES_MOVED = 7
_NO_FREE_TIME = "No free time was found nearby: space the runs out, raise key_limit, or use separate keys."
_FATES = {"skip": "is skipped", "wait": "waits", "ordered": "waits", "replace": "cancels the holder"}


def collision_finding(plan: KeyPlan, clashes: Sequence[Clash]) -> Finding:
    """`clashes` are all those of one schedule with one other, or with itself."""
    run, other, at_ms, _ = clashes[0]
    course, fate = run.course, _FATES[run.course.schedule.spec.overlap]
    when = recurrence([clash.at_ms for clash in clashes], course.zone, [run, other])
    if other.course is course:
        summary = (
            f"{course.name!r} {_takes(course)}, so it collides with its own earlier run {when}, "
            f"and the later one {fate}."
        )
        free_ms: int | None = max(other.end_ms, at_ms)
        advice = f"Leave at least {words.span(course.hold_ms / course.limit)} between its runs, or raise key_limit."
    else:
        summary = (
            f"{course.name!r} and {other.course.name!r} collide {when} on the key {course.key!r}: "
            f"{other.course.name!r} starts at {words.time_of_day(other.start_ms, course.zone)} "
            f"and {_takes(other.course)}, so {course.name!r} {fate}."
        )
        free_ms = _free_time(plan, clashes)
        advice = f"{_time(free_ms, at_ms, course.zone)} or later is free." if free_ms else _NO_FREE_TIME
    return _finding("collision", clashes, summary, advice, free_ms)


def retry_finding(plan: KeyPlan, clashes: Sequence[Clash]) -> Finding:
    run, other, at_ms, retry = clashes[0]
    course, zone = run.course, run.course.zone
    when = recurrence([clash.run.start_ms for clash in clashes], zone, [run, other])
    target = "a later run of its own" if other.course is course else f"the run of {other.course.name!r}"
    summary = (
        f"If {course.name!r} fails {when}, retry {retry} at {_time(at_ms, run.start_ms, zone)} lands on {target}, "
        f"due at {_time(other.start_ms, run.start_ms, zone)} on the key {course.key!r}."
    )
    advice = _NO_FREE_TIME
    if free_ms := _free_time(plan, clashes):
        delay = words.span(retry_delay_ms(course, retry) + free_ms - at_ms)
        advice = f"{_time(free_ms, run.start_ms, zone)} is free, which is a delay of {delay} before that retry."
    return _finding("retry", clashes, summary, advice, free_ms)


def _free_time(plan: KeyPlan, clashes: Sequence[Clash]) -> int | None:
    """Return a free time that suits each day on which the first clash recurs, on the minute if the schedule is."""
    first, zone = clashes[0], clashes[0].run.course.zone
    hour = words.time_of_day(first.at_ms, zone)
    alike = [clash for clash in clashes[:MOST_TIMES] if words.time_of_day(clash.at_ms, zone) == hour]
    is_on_the_minute = all(clash.at_ms % MINUTE_MS == 0 for clash in clashes[:2])
    for grain_ms in (MINUTE_MS, 1000) if is_on_the_minute else (1000,):
        if delay_ms := plan.delay_until_free(alike[:_CLASHES_MOVED], grain_ms):
            # The time is rounded up to the second, which is all that the advice shows.
            return -(-(first.at_ms + delay_ms) // 1000) * 1000
    return None


def _takes(course: Course) -> str:
    return f"takes {words.span(course.duration_ms)}" if course.measured_ms else "has no measured run yet"


def _time(at_ms: int, beside_ms: int, zone: str) -> str:
    """Format a time of day, with its weekday if it is not on the same day as `beside_ms`."""
    local, hour = to_local(at_ms, zone), words.time_of_day(at_ms, zone)
    return hour if local.date() == to_local(beside_ms, zone).date() else f"{local:%A} {hour}"


def _finding(
    kind: Literal["collision", "retry"], clashes: Sequence[Clash], summary: str, advice: str, free_ms: int | None
) -> Finding:
    course = clashes[0].run.course
    return Finding(
        kind=kind,
        summary=summary,
        advice=advice,
        schedule=course.name,
        others=[clashes[0].other.course.name],
        key=course.key,
        count=len(clashes),
        times=[as_datetime(clash.at_ms) for clash in clashes[:MOST_TIMES]],
        size=None,
        free_at=as_datetime(free_ms) if free_ms else None,
    )
