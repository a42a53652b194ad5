"""A stored job's attempts, as users see them."""

from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.state import LogEntry
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.replies import AttemptInfo

ATTEMPT_ENDINGS = ("failed", "lease_lost", "released", "postponed", "suspended")


def attempts_of(job: StoredJob) -> list[AttemptInfo]:
    """Return a job's attempts, oldest first. The log has those that went wrong, and the state has the latest."""
    state = job.state
    endings = {entry.attempt: entry for entry in job.log if entry.event in ATTEMPT_ENDINGS}
    if state.attempt and state.attempt not in endings:
        ended_ms = state.at_ms if state.status in states.ENDED else 0
        status = states.STATUS_NAMES[state.status]
        endings[state.attempt] = LogEntry(status, ended_ms, state.attempt, state.worker, state.started_ms, {})
    return [
        AttemptInfo(
            attempt=entry.attempt,
            worker=entry.worker,
            status=entry.event,
            started_at=as_datetime(entry.started_ms),
            finished_at=as_datetime(entry.at_ms) if entry.at_ms else None,
            error=entry.details.get("error") or entry.details.get("reason"),
            error_class=entry.details.get("error_class"),
            traceback=entry.details.get("traceback"),
            output=entry.details.get("output"),
        )
        for entry in endings.values()
    ]
