"""Telling what has happened to a job. These sentences serve the store, a schedule's history and the audit log."""

import re
import shlex
from collections.abc import Sequence

from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.store.jobs.state import LogEntry
from tickwheel_planner.insight import words
from tickwheel_planner.insight.story import Story

# A start within this of the due time needs no explaining.
LATE_MS = 2000
_MOST_SETBACKS = 6
# A reason names the other job at its end, or at its start if an earlier release stored it.
_JOB_ID = re.compile(r"(?:^|\()job ([0-9a-f-]{36})")
_SHARE_THE_KEY = "To run such jobs afterwards, set overlap to wait; to run them together, raise key_limit."
# This maps part of a reason that the store records to its cause, and to what to do about it.
_REASONS = {
    "held its key": ("key_held", _SHARE_THE_KEY),
    "already waiting for its key": ("key_held", "To keep every occurrence in line, set overlap to ordered."),
    "replaced it": ("replaced", "To let such jobs finish, set overlap to wait."),
    "fell due before this one had started": ("superseded", "Check that an executor serves its queue and has room."),
    "misfire is": ("misfire", "To have such runs made up, set misfire to all, or raise misfire_grace_seconds."),
    "by expires_at": ("expired", "Submit it again, with a later expires_at."),
    "schedule was": ("schedule_changed", None),
    "API key": ("cancelled_by_operator", None),
}


def tell_setbacks(story: Story, log: Sequence[LogEntry]) -> None:
    """Tell of the attempts that did not complete, and of what operators did about them."""
    setbacks = [entry for entry in log if entry.event in ("failed", "lease_lost", "released", "retried")]
    if len(setbacks) > _MOST_SETBACKS:
        story.note(None, f"Only the last {_MOST_SETBACKS} of {len(setbacks):,} setbacks are told here.")
    for event, at_ms, attempt, worker, _, details in setbacks[-_MOST_SETBACKS:]:
        where = f"on {worker} at {story.time(at_ms)}"
        if event == "failed":
            story.note("failed", f"Attempt {attempt} failed {where}: {words.clause(details.get('error'))}.")
        elif event == "lease_lost":
            story.note(
                "lease_lost",
                f"Attempt {attempt} lost its lease {where}: that executor died, froze or could not reach Redis.",
                f"Look in the log of {worker} for a crash, a kill for lack of memory, or a blocked event loop.",
            )
        elif event == "released":
            story.note("released", f"Attempt {attempt} was handed back {where}: {words.clause(details.get('reason'))}.")
        else:
            cleared = _clearing(details.get("cleared_steps"))
            story.note("retried", f"The API key {details.get('actor')} retried it at {story.time(at_ms)}{cleared}.")
    if postponements := [entry for entry in log if entry.event == "postponed"]:
        last, count = postponements[-1], len(postponements)
        times = f"{count:,} times, last " if count > 1 else ""
        why = words.clause(last.details.get("reason"))
        story.note("postponed", f"Its handler postponed it {times}at {story.time(last.at_ms)}, using no retry: {why}.")


def tell_ending(story: Story, ending: LogEntry, late_ms: int | None) -> None:
    """Sum up a job that has ended with `story.status`. `late_ms` is None where its first start is not known."""
    reason = words.clause(ending.details.get("reason"))
    if story.status == "completed":
        story.conclude(_completion(ending, late_ms))
    elif story.status == "deadletter":
        story.conclude(f"is a dead letter: {reason}")
        story.note("deadlettered", advice=_remedy_for_dead_letter(story))
    else:
        verb = "did not run" if story.status == "missed" else f"was {story.status}"
        story.conclude(f"was {reason}" if reason.startswith("cancelled ") else f"{verb} because {reason}")
        _tell_reason(story, reason)
    if ending.started_ms and ending.at_ms:
        where = f" on {ending.worker}" if ending.worker else ""
        started, ended = story.time(ending.started_ms), story.time(ending.at_ms)
        story.note(None, f"Its last attempt started{where} at {started}, and the job ended at {ended}.")


def tell_sla(story: Story, deadline_ms: int, completed_ms: int | None, now_ms: int) -> None:
    deadline = story.time(deadline_ms)
    if completed_ms is not None and completed_ms <= deadline_ms:
        story.note(None, f"It met its SLA, with {words.span(deadline_ms - completed_ms)} to spare.")
    elif completed_ms is not None:
        story.note("sla_missed", f"It missed its SLA of {deadline} by {words.span(completed_ms - deadline_ms)}.")
    elif now_ms > deadline_ms:
        story.note("sla_missed", f"It missed its SLA, which ended at {deadline}.")
    else:
        story.note(None, f"Its SLA ends at {deadline}.")


def advise_rerun(story: Story) -> None:
    if story.schedule and story.scheduled_ms:
        command = f"tickwheel schedules trigger {shlex.quote(story.schedule)} --at {format_utc(story.scheduled_ms)}"
        story.note(None, advice=f"To run it now: `{command}`.")


def _clearing(steps: str | list[str] | None) -> str:
    if not steps:
        return ""
    which = "all its steps" if steps == "all" else f"{len(steps):,} steps" if steps[1:] else f"the step {steps[0]!r}"
    return f", and cleared {which}"


def _completion(ending: LogEntry, late_ms: int | None) -> str:
    took = words.span(ending.at_ms - ending.started_ms)
    completed = f"completed on attempt {ending.attempt}" if ending.attempt > 1 else f"completed in {took}"
    if late_ms is None:
        return completed
    return f"started {'on time' if late_ms < LATE_MS else words.span(late_ms) + ' late'} and {completed}"


def _remedy_for_dead_letter(story: Story) -> str:
    if story.source == "audit":
        return "Mend the cause, then submit it again: the dead letter is no longer stored."
    return f"Mend the cause (`tickwheel dlq get {story.job_id}`), then run `tickwheel dlq retry {story.job_id}`."


def _tell_reason(story: Story, reason: str) -> None:
    story.related += _JOB_ID.findall(reason)
    cause, advice = next((known for part, known in _REASONS.items() if part in reason), (story.status, None))
    if cause == "misfire":
        story.note(None, "No planner, dispatcher or executor got to it within its grace, or its queue was paused.")
    story.note(cause, advice=advice)
    if story.status != "cancelled":
        advise_rerun(story)
