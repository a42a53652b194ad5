"""A stored schedule and its history, as users see them."""

from collections.abc import Iterable
from typing import Any

from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.internal.store.schedules.change import Dropped
from tickwheel.internal.store.schedules.schedules import HistoryRow
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.internal.timing import Timing, preview
from tickwheel.internal.timing.schedule_spec import ScheduleSpec
from tickwheel.replies import DroppedRun, Preview, ScheduleInfo, ScheduleRun
from tickwheel_planner.job_views import backoff_view, last_error_of, reason_of, status_of, when


def spec_view(spec: ScheduleSpec) -> dict[str, Any]:
    """Return every field but the secret, with the defaults spelled out."""
    spelled_out = {"cron_expression": spec.expression, "type": spec.job_type, "key": spec.job_key}
    return (
        spec.model_dump(mode="json", exclude={"completion_webhook_secret"})
        | spelled_out
        | {"backoff": backoff_view(spec.backoff)}
    )


def next_run_ms(schedule: StoredSchedule, now_ms: float) -> int | None:
    plan = schedule.plan
    upcoming = None if plan.paused else schedule.next_after(int(now_ms) - plan.jitter_ms)
    return upcoming.at_ms + plan.jitter_ms if upcoming else None


def schedule_info(schedule: StoredSchedule, now_ms: float, warnings: list[str] | None = None) -> ScheduleInfo:
    plan, progress, error, next_ms = schedule.plan, schedule.progress, schedule.progress.damage, None
    try:
        fields = spec_view(schedule.spec)
        next_ms = next_run_ms(schedule, now_ms)
    except Damaged as damage:
        # A damaged schedule must still be listed, or nobody would know to mend it.
        known = ScheduleSpec.model_construct(
            name=plan.name, owner=plan.owner or None, queue_name=split_queue_id(plan.queue_id)[1]
        )
        fields, error = spec_view(known) | {"cron_expression": ""}, str(damage)
    return ScheduleInfo(
        **fields,
        id=schedule.id,
        organization_id=schedule.tenant,
        is_active=not plan.paused,
        run_count=max(0, plan.made - progress.future_runs),
        last_run_at=when(progress.last_run_ms),
        next_run_at=when(next_ms),
        created_at=as_datetime(plan.created_ms),
        updated_at=as_datetime(plan.updated_ms),
        error=error,
        warnings=warnings or [],
    )


def coming_runs(timing: Timing, now_ms: int, count: int, created_ms: int, jitter_ms: int) -> Preview:
    """Preview the runs that start after now. With its jitter, the first is the schedule's `next_run_at`."""
    return preview(timing, now_ms - jitter_ms, count, created_ms).model_copy(update={"jitter_ms": jitter_ms})


def dropped_view(dropped: Iterable[Dropped]) -> list[DroppedRun]:
    return [DroppedRun(scheduled_at=as_datetime(at_ms), job_id=job_id) for at_ms, job_id in dropped]


async def read_history(store: Store, schedule: StoredSchedule, offset: int, limit: int) -> list[ScheduleRun]:
    """Return a page of the schedule's runs, newest first."""
    rows = await store.schedules.history(schedule.id, offset, limit)
    stored_ids = [row.job_id for row in rows if row.job_id and row.status is None]
    jobs = await store.jobs.read(schedule.tenant, stored_ids, entries=3, brief=True)
    if len(jobs) < len(stored_ids):  # retention came between the two reads
        rows = await store.schedules.history(schedule.id, offset, limit)
    rows = [_with_job(row, jobs[row.job_id], store.clock.now()) if row.job_id in jobs else row for row in rows]
    return [
        ScheduleRun(
            id=row.job_id or f"{schedule.id}:{row.scheduled_ms}",
            schedule_id=schedule.id,
            scheduled_at=as_datetime(row.scheduled_ms),
            job_id=row.job_id,
            status=row.status or "pending",
            reason=row.reason,
            error_message=row.reason if row.status == "deadletter" else None,
            started_at=as_datetime(row.started_ms or row.scheduled_ms),
            completed_at=when(row.ended_ms) if row.job_id else None,
            started=bool(row.started_ms),
        )
        for row in rows
    ]


def _with_job(row: HistoryRow, job: StoredJob, now_ms: float) -> HistoryRow:
    state = job.state
    error = last_error_of(job) if state.status == states.SCHEDULED else None
    return row._replace(
        status="missed" if state.flags & states.MISSED else status_of(job, now_ms),
        reason=f"waiting to be retried after: {error}" if error else reason_of(job),
        started_ms=state.started_ms,
        ended_ms=state.at_ms if state.status in states.ENDED else 0,
    )
