"""Explaining from the audit log, once the store has deleted the job."""

from collections.abc import Sequence

from tickwheel.internal.store.jobs.state import LogEntry
from tickwheel.internal.timing import parse_time, to_ms
from tickwheel_planner.insight.audit_log import Record
from tickwheel_planner.insight.explain_past import LATE_MS, tell_ending, tell_setbacks
from tickwheel_planner.insight.story import Story

_STATUS_OF_ENDING = {"deadlettered": "deadletter"} | {
    name: name for name in ("completed", "cancelled", "skipped", "missed")
}


def is_final(record: Record) -> bool:
    """Return whether a job can have no later event. A dead letter is not final, because it can be retried."""
    return record.get("event") in ("completed", "cancelled", "skipped", "missed", "purged")


def tell_audited(story: Story, records: Sequence[Record], *, is_whole: bool) -> None:
    """Explain from `records`, which are those of one job or one missed time, oldest first."""
    first = records[0]
    story.source, story.job_id, story.schedule = "audit", first["job_id"], first["schedule"]
    story.scheduled_ms = _ms(first["scheduled_at"])
    log = [
        LogEntry(each["event"], _ms(each["at"]), each["attempt"] or 0, each["worker"], _ms(each["started_at"]), each)
        for each in records
    ]
    origin = f"the run of {story.schedule!r}" if story.schedule else f"of type {first['type']!r}"
    story.note(
        None,
        f"It is no longer stored, so this is from the audit log. It was {origin}, due at "
        f"{story.time(story.scheduled_ms)}.",
    )
    due_ms = story.scheduled_ms if story.schedule else max(story.scheduled_ms, _ms(first["created_at"]))
    late_ms = next((entry.started_ms - due_ms for entry in log if entry.attempt == 1), None)
    if late_ms is not None and late_ms >= LATE_MS:
        story.note("late")
    tell_setbacks(story, log)
    if ending := next((entry for entry in reversed(log) if entry.event in _STATUS_OF_ENDING), None):
        story.status = _STATUS_OF_ENDING[ending.event]
        tell_ending(story, ending, late_ms)
    else:
        story.conclude("is no longer stored, and its ending was not found in the audit log")
    for entry in log:
        if entry.event == "sla_missed":
            story.note("sla_missed", "It missed its SLA.")
        elif entry.event == "purged":
            story.note("purged", f"The API key {entry.details.get('actor')} purged it at {story.time(entry.at_ms)}.")
    if not is_whole and story.job_id and not any(map(is_final, records)):
        story.note(None, advice=f"The search was cut short; for the rest, run `tickwheel audit --job {story.job_id}`.")


def _ms(text: str | None) -> int:
    return to_ms(parse_time(text)) if text else 0
