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
from tickwheel_planner.insight.forecast.runs import Timeline

MOST_TIMES = 100
_CLASHES_MOVED = 7
_NO_FREE_TIME = "No free time was found nearby: space the runs out, raise key_limit, or use separate keys."
_FATES = {"skip": "is skipped", "wait": "waits", "ordered": "waits", "replace": "cancels the holder"}


def collision_finding(plan: KeyPlan, clashes: Sequence[Clash]) -> Finding:
    """`clashes` are all those of one schedule with one other, or with itself."""
    run, other, at_ms, _ = clashes[0]
    timeline, fate = run.timeline, _FATES[run.timeline.schedule.spec.overlap]
    when = recurrence([clash.at_ms for clash in clashes], timeline.zone, [run, other])
    if other.timeline is timeline:
        summary = (
            f"{timeline.name!r} {_takes(timeline)}, so it collides with its own earlier run {when}, "
            f"and the later one {fate}."
        )
        free_ms: int | None = max(other.end_ms, at_ms)
        advice = f"Leave at least {words.span(timeline.hold_ms / timeline.limit)} between its runs, or raise key_limit."
    else:
        summary = (
            f"{timeline.name!r} and {other.timeline.name!r} collide {when} on the key {timeline.key!r}: "
            f"{other.timeline.name!r} starts at {words.time_of_day(other.start_ms, timeline.zone)} "
            f"and {_takes(other.timeline)}, so {timeline.name!r} {fate}."
        )
        free_ms = _free_time(plan, clashes)
        advice = f"{_time(free_ms, at_ms, timeline.zone)} or later is free." if free_ms else _NO_FREE_TIME
    return _finding("collision", clashes, summary, advice, free_ms)


def retry_finding(plan: KeyPlan, clashes: Sequence[Clash]) -> Finding:
    run, other, at_ms, retry = clashes[0]
    timeline, zone = run.timeline, run.timeline.zone
    when = recurrence([clash.run.start_ms for clash in clashes], zone, [run, other])
    target = "a later run of its own" if other.timeline is timeline else f"the run of {other.timeline.name!r}"
    summary = (
        f"If {timeline.name!r} fails {when}, retry {retry} at {_time(at_ms, run.start_ms, zone)} lands on {target}, "
        f"due at {_time(other.start_ms, run.start_ms, zone)} on the key {timeline.key!r}."
    )
    advice = _NO_FREE_TIME
    if free_ms := _free_time(plan, clashes):
        delay = words.span(retry_delay_ms(timeline, retry) + free_ms - at_ms)
        advice = f"{_time(free_ms, run.start_ms, zone)} is free, which is a delay of {delay} before that retry."
    return _finding("retry", clashes, summary, advice, free_ms)


def _free_time(plan: KeyPlan, clashes: Sequence[Clash]) -> int | None:
    """Return a free time that suits each day on which the first clash recurs, on the minute if the schedule is."""
    first, zone = clashes[0], clashes[0].run.timeline.zone
    hour = words.time_of_day(first.at_ms, zone)
    alike = [clash for clash in clashes[:MOST_TIMES] if words.time_of_day(clash.at_ms, zone) == hour]
    is_on_the_minute = all(clash.at_ms % MINUTE_MS == 0 for clash in clashes[:2])
    for grain_ms in (MINUTE_MS, 1000) if is_on_the_minute else (1000,):
        if delay_ms := plan.delay_until_free(alike[:_CLASHES_MOVED], grain_ms):
            # The time is rounded up to the second, which is all that the advice shows.
            return -(-(first.at_ms + delay_ms) // 1000) * 1000
    return None


def _takes(timeline: Timeline) -> str:
    return f"takes {words.span(timeline.duration_ms)}" if timeline.measured_ms else "has no measured run yet"


def _time(at_ms: int, beside_ms: int, zone: str) -> str:
    """Format a time of day, with its weekday if it is not on the same day as `beside_ms`."""
    local, hour = to_local(at_ms, zone), words.time_of_day(at_ms, zone)
    return hour if local.date() == to_local(beside_ms, zone).date() else f"{local:%A} {hour}"


def _finding(
    kind: Literal["collision", "retry"], clashes: Sequence[Clash], summary: str, advice: str, free_ms: int | None
) -> Finding:
    timeline = clashes[0].run.timeline
    return Finding(
        kind=kind,
        summary=summary,
        advice=advice,
        schedule=timeline.name,
        others=[clashes[0].other.timeline.name],
        key=timeline.key,
        count=len(clashes),
        times=[as_datetime(clash.at_ms) for clash in clashes[:MOST_TIMES]],
        size=None,
        free_at=as_datetime(free_ms) if free_ms else None,
    )
