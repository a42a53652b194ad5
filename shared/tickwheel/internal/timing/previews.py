"""The next times of a schedule, with a note wherever one is not where a reader would expect it."""

from collections.abc import Iterator

from tickwheel.internal.model.fields import as_datetime, format_utc
from tickwheel.internal.timing.clock_changes import ClockChange, changes_between, wall_at
from tickwheel.internal.timing.cron_series import CronSeries, cron_series
from tickwheel.internal.timing.description import describe
from tickwheel.internal.timing.instants import DAY_MS, format_local, to_local
from tickwheel.internal.timing.series import Occurrence
from tickwheel.internal.timing.short_months import moved_note
from tickwheel.internal.timing.timing_spec import Timing
from tickwheel.replies import Note, Preview


def preview(timing: Timing, after_ms: int, count: int, anchor_ms: int | None = None) -> Preview:
    """Return up to `count` nominal times after `after_ms`, which is also where an interval counts from by default."""
    anchor_ms = after_ms if anchor_ms is None else anchor_ms
    result = Preview(description=describe(timing), next=[], local=[], notes=[], warnings=timing.warnings())
    result.jitter_ms = None if timing.jitter_seconds else 0
    while len(result.next) < count and (occurrence := timing.next_after(after_ms, anchor_ms)):
        at = format_utc(occurrence.at_ms)
        result.next.append(at)
        result.local.append(format_local(occurrence.at_ms, timing.timezone))
        result.notes.extend(Note(at=at, note=note) for note in _notes(timing, after_ms, occurrence))
        after_ms = occurrence.at_ms
    return result


def _notes(timing: Timing, previous_ms: int, occurrence: Occurrence) -> Iterator[str]:
    at_ms, zone = occurrence.at_ms, timing.timezone
    if timing.cron and (note := moved_note(timing.cron.days, to_local(occurrence.unshifted_ms, zone).date())):
        yield note
    if occurrence.unshifted_ms != at_ms:
        reason = timing.closed_reason(occurrence.unshifted_ms) or "a closed day"
        yield f"moved from {to_local(occurrence.unshifted_ms, zone).date()}, {reason}"
    if timing.cron_expression is None:
        if changes := list(changes_between(zone, previous_ms, at_ms)):
            yield f"{_jump(changes[-1])}; an interval keeps to elapsed time, so its local time moves"
        return
    series = cron_series(timing.cron_expression, timing.falls_on_last, zone, timing.calendar)
    for change in changes_between(zone, min(previous_ms, at_ms - DAY_MS), at_ms + DAY_MS):
        effect = _gap_effect(series, change, previous_ms, at_ms) if change.is_gap else _repeat(series, change, at_ms)
        if effect:
            yield f"{_jump(change)}; {effect}"


def _gap_effect(series: CronSeries, change: ClockChange, previous_ms: int, at_ms: int) -> str | None:
    if not previous_ms < change.at_ms <= at_ms or not series.count_walls(change.old_wall - 1, change.new_wall - 1):
        return None
    if series.cron.fixed_time:
        return f"what was due in between runs once, at {_clock(change.new_wall)}"
    return "the times in between do not exist, and do not run"


def _repeat(series: CronSeries, change: ClockChange, at_ms: int) -> str | None:
    wall = wall_at(series.zone, at_ms)
    if not change.new_wall <= wall < change.old_wall:
        return None
    if series.cron.fixed_time:
        return f"{_clock(wall)} comes twice, and runs only the first time"
    return f"this is the second {_clock(wall)} of the day" if at_ms >= change.at_ms else None


def _jump(change: ClockChange) -> str:
    return (
        f"daylight saving: on {as_datetime(change.old_wall).date()} the clocks go "
        f"{'forward' if change.is_gap else 'back'} from {_clock(change.old_wall)} to {_clock(change.new_wall)}"
    )


def _clock(wall: int) -> str:
    return f"{as_datetime(wall):%H:%M}"
