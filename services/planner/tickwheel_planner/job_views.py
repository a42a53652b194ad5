"""A stored job, as users see it."""

from datetime import datetime
from typing import Any

from tickwheel.internal.model.backoff import Backoff
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES, DEFAULT_TIMEOUT_SECONDS
from tickwheel.internal.model.outcomes import DETAILS_NOT_FOR_EVENTS
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.workflow_spec import STARTER_TYPE
from tickwheel.internal.store.ids import created_ms
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.attempt_history import ATTEMPT_ENDINGS
from tickwheel.internal.store.jobs.state import LogEntry, State
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS, Counts
from tickwheel.replies import JobEvent, JobInfo, JobProgress, JobStats

_WITH_REASON = ("deadlettered", "cancelled", "skipped", "missed", "cancel_requested")


def when(at_ms: int | None) -> datetime | None:
    return as_datetime(at_ms) if at_ms else None


def status_of(job: StoredJob, now_ms: float) -> str:
    return status_of_state(job.state, now_ms)


def status_of_state(state: State, now_ms: float) -> str:
    if states.is_overdue(state, now_ms):
        return "pending"
    # A job leaves the wheel a moment before it is due. Users still see it as scheduled until then.
    is_early = state.status in states.OFFERED and state.due_ms > now_ms
    return "scheduled" if is_early else states.STATUS_NAMES[state.status]


def reason_of(job: StoredJob) -> str | None:
    state = job.state
    if state.status == states.COMPLETED:
        return None
    if state.status in states.ENDED or (state.status == states.PROCESSING and state.flags & states.STOP):
        return _latest(job, _WITH_REASON, "reason")
    if state.status in (states.BLOCKED, states.SCHEDULED) and (reason := _blocked_reason(job)):
        return reason
    if state.status == states.SCHEDULED and not state.flags & states.IN_RATE_LINE and is_postponed(job):
        return f"postponed: {_latest(job, ('postponed',), 'reason')}"
    if state.status == states.WAITING:
        return f"waiting for the key {state.rules.key!r}"
    if state.status in (states.THROTTLED, states.SCHEDULED) and state.flags & states.IN_RATE_LINE:
        return f"waiting for the key {state.rules.key!r}, which starts {state.rules.key_rate:g} a second"
    if state.status == states.RETURNED and not state.flags & states.MAY_MISFIRE:
        return "its schedule was edited, and it is waiting for a planner to give it the new content"
    if state.status == states.RETURNED:
        return "found late, and waiting for a planner to apply its schedule's misfire rule"
    if state.status in (*states.OFFERED, states.PARKED) and job.queue_mode == "paused":
        return "its queue is paused"
    if state.status == states.PARKED and state.lost >= states.QUARANTINED_AFTER:
        return f"lost its lease {state.lost} times, so it waits to run apart from other such jobs"
    if state.status == states.PARKED:
        return f"parked until an executor that knows the type {state.type!r} takes it"
    if state.status in states.OFFERED and job.queue_mode == "limited":
        return "its queue has a rate limit"
    return None


def is_postponed(job: StoredJob) -> bool:
    """Return whether the job's latest attempt ended with `Retry(counts=False)`."""
    return any(entry.event == "postponed" and entry.attempt == job.state.attempt for entry in job.log)


def may_be_retrying(state: State) -> bool:
    """Return False if the state alone shows that the job awaits no retry."""
    is_waiting = state.status != states.PROCESSING and state.status not in states.ENDED
    return is_waiting and bool(state.retries or state.lost) and not state.flags & states.SUSPENDED


def is_retrying(job: StoredJob) -> bool:
    """Return whether the job's latest attempt failed or lost its lease, and the next has yet to start."""
    endings = (entry.event for entry in reversed(job.log) if entry.event in ATTEMPT_ENDINGS)
    return may_be_retrying(job.state) and next(endings, "failed") in ("failed", "lease_lost")


def kind_in_words(state: State) -> str:
    """Say what a job is, as lua_lib/overlap.lua does in the reasons that it stores."""
    schedule = state.rules.schedule_name
    return f"a run of {schedule!r}" if schedule else f"a job of type {state.type!r}"


def _blocked_reason(job: StoredJob) -> str | None:
    state = job.state
    if state.flags & (states.HELD_BY_WORKFLOW | states.HAS_DEPENDENCIES):
        return "waiting for its dependencies"
    if state.status == states.BLOCKED and state.type == STARTER_TYPE:
        return "waiting for its workflow to " + ("stop" if state.flags & states.STOP else "end")
    if state.flags & states.SUSPENDED and not state.flags & states.IN_RATE_LINE:
        return _latest(job, ("suspended",), "reason") or "waiting inside its handler"
    return None


def last_error_of(job: StoredJob) -> str | None:
    return _latest(job, ATTEMPT_ENDINGS, "error")


def backoff_view(backoff: Backoff | dict[str, Any] | None) -> dict[str, Any]:
    return dict(backoff or Backoff(max_delay_seconds=3600))


def job_info(job: StoredJob, now_ms: float) -> JobInfo:
    state, rules, body = job.state, job.state.rules, job.body
    tenant, queue_name = split_queue_id(state.queue_id)
    has_ended = state.status in states.ENDED
    return JobInfo(
        id=job.id,
        organization_id=tenant,
        type=state.type,
        job_type=state.type,
        queue_name=queue_name,
        status=status_of(job, now_ms),
        reason="overdue, and waiting for a dispatcher" if states.is_overdue(state, now_ms) else reason_of(job),
        payload=body.get("payload"),
        result=job.result,
        last_error=last_error_of(job),
        attempt=state.attempt,
        retry_count=state.retries,
        lost_leases=state.lost,
        idempotency_key=body.get("idempotency_key"),
        key=rules.key or None,
        key_limit=rules.key_limit,
        overlap=rules.overlap if rules.key else body.get("overlap", "wait"),
        max_retries=body.get("max_retries", DEFAULT_MAX_RETRIES),
        max_lost_leases=rules.max_lost_leases,
        backoff=backoff_view(body.get("backoff")),
        timeout_seconds=body.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS),
        sla_seconds=body.get("sla_seconds"),
        tags=body.get("tags"),
        priority=rules.priority,
        key_rate=rules.key_rate,
        max_wait_seconds=None if rules.max_wait_ms is None else rules.max_wait_ms / 1000,
        schedule_id=rules.schedule_id or None,
        schedule=rules.schedule_name or None,
        assigned_worker_id=state.worker or None,
        created_at=as_datetime(created_ms(job.id)),
        scheduled_at=as_datetime(state.first_due_ms),
        expires_at=when(rules.expires_ms),
        next_attempt_at=None
        if has_ended or state.status in (states.PROCESSING, states.BLOCKED)
        else as_datetime(state.due_ms),
        started_at=when(state.started_ms),
        completed_at=as_datetime(state.at_ms) if has_ended else None,
        workflow_id=rules.workflow_id,
        name=body.get("member"),
        parent_job_id=rules.parent_id or body.get("called_by"),
        completion_webhook=body.get("completion_webhook"),
        moved=job.is_moved,
        retrying=is_retrying(job),
        progress=JobProgress(**job.progress._asdict()) if job.progress else None,
    )


def job_stats(counts: Counts) -> JobStats:
    by_status = {status: getattr(counts, status) for status in INDEXES_OF_STATUS}
    return JobStats(**by_status, failed=0, total=sum(by_status.values()), moved_dead_letters=counts.moved)


def history_of(job: StoredJob) -> list[JobEvent]:
    """Return a job's events, oldest first."""
    state, entries, started = job.state, [LogEntry("created", created_ms(job.id), 0, "", 0, {})], 0
    latest = LogEntry("completed", state.at_ms, state.attempt, state.worker, state.started_ms, {})
    for entry in (*job.log, latest):
        if entry.attempt > started:
            started = entry.attempt
            entries.append(entry._replace(event="started", at_ms=entry.started_ms, details={}))
        if entry is not latest or state.status == states.COMPLETED:
            entries.append(entry)
    if state.status == states.COMPLETED and state.retries:
        entries.append(latest._replace(event="retry_succeeded"))
    return [
        JobEvent(
            id=f"{job.id}:{number}",
            job_id=job.id,
            event_type=entry.event,
            created_at=as_datetime(entry.at_ms),
            worker_id=entry.worker or None,
            details={"attempt": entry.attempt, **_shown(entry.details)},
        )
        for number, entry in enumerate(entries)
    ]


def _shown(details: dict[str, Any]) -> dict[str, Any]:
    return {
        name: as_datetime(value) if name.endswith("_at") else value
        for name, value in details.items()
        if name not in DETAILS_NOT_FOR_EVENTS
    }


def _latest(job: StoredJob, events: tuple[str, ...], detail: str) -> str | None:
    found = (entry.details[detail] for entry in reversed(job.log) if entry.event in events and detail in entry.details)
    return next(found, None)
