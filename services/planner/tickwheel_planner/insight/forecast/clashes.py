"""Collisions on a key, and retries that land on another run, in words."""

from collections.abc import Sequence
from typing import Literal

from tickwheel.insights import Finding
from tickwheel.internal.model.fields import as_datetime
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.advice import Advice, Adviser, time_beside
from tickwheel_planner.insight.forecast.key_plan import Clash, retry_checks
from tickwheel_planner.insight.forecast.recurrence import recurrence
from tickwheel_planner.insight.forecast.runs import Timeline

MOST_TIMES = 100
_FATES = {"skip": "is skipped", "wait": "waits", "ordered": "waits", "replace": "cancels the holder"}


def collision_finding(clashes: Sequence[Clash], adviser: Adviser) -> Finding:
    """`clashes` are all those of one schedule with one other, or with itself."""
    run, other, _, _ = clashes[0]
    timeline, fate = run.timeline, _FATES[run.timeline.schedule.spec.overlap]
    is_at_least = timeline.is_cut or other.timeline.is_cut
    when = recurrence([clash.at_ms for clash in clashes], timeline.zone, [run, other], is_at_least)
    if other.timeline is timeline:
        summary = (
            f"{timeline.name!r} {_takes(timeline)}, so it collides with its own earlier run {when}, "
            f"and the later one {fate}."
        )
    else:
        summary = (
            f"{timeline.name!r} and {other.timeline.name!r} collide {when} on the key {timeline.key!r}: "
            f"{other.timeline.name!r} starts at {words.time_of_day(other.start_ms, timeline.zone)} "
            f"and {_takes(other.timeline)}, so {timeline.name!r} {fate}."
        )
    return _finding("collision", clashes, is_at_least, summary, adviser.on_collision(clashes[0]))


def retry_finding(clashes: Sequence[Clash], adviser: Adviser) -> Finding:
    run, other, at_ms, retry = clashes[0]
    timeline, zone = run.timeline, run.timeline.zone
    is_at_least = other.timeline.is_cut or timeline.is_cut or timeline.total > retry_checks(timeline)
    when = recurrence([clash.run.start_ms for clash in clashes], zone, [run, other], is_at_least)
    target = "a later run of its own" if other.timeline is timeline else f"the run of {other.timeline.name!r}"
    summary = (
        f"If {timeline.name!r} fails {when}, retry {retry} at {time_beside(at_ms, run.start_ms, zone)} "
        f"lands on {target}, due at {time_beside(other.start_ms, run.start_ms, zone)} on the key {timeline.key!r}."
    )
    return _finding("retry", clashes, is_at_least, summary, adviser.on_retry(clashes[0]))


def _takes(timeline: Timeline) -> str:
    return f"takes {words.span(timeline.duration_ms)}" if timeline.measured_ms else "has no measured run yet"


def _finding(
    kind: Literal["collision", "retry"], clashes: Sequence[Clash], is_at_least: bool, summary: str, advice: Advice
) -> Finding:
    timeline = clashes[0].run.timeline
    return Finding(
        kind=kind,
        summary=summary,
        advice=advice.text,
        schedule=timeline.name,
        others=[clashes[0].other.timeline.name],
        key=timeline.key,
        count=len(clashes),
        count_is_at_least=is_at_least,
        times=[as_datetime(clash.at_ms) for clash in clashes[:MOST_TIMES]],
        size=None,
        free_at=as_datetime(advice.free_ms) if advice.free_ms else None,
        free_until=as_datetime(advice.until_ms) if advice.until_ms else None,
        move=advice.move,
    )
