"""A task's call as a job's payload, and a job as the Tasks API's `TaskResult`."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel, ConfigDict

from tickwheel.django.tasks_api import DEFAULT_ALIAS, Status, TaskError, TaskResult
from tickwheel.errors import JobFailed
from tickwheel.replies import AttemptInfo, JobInfo

_STATUSES = {
    "scheduled": Status.READY,
    "pending": Status.READY,
    "processing": Status.RUNNING,
    "completed": Status.SUCCESSFUL,
}
_NO_EXCEPTION = f"{JobFailed.__module__}.{JobFailed.__qualname__}"


class TaskCall(BaseModel):
    """The payload of a task's job. A schedule or another producer may write one too."""

    model_config = ConfigDict(extra="forbid")

    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    backend: str = DEFAULT_ALIAS
    run_after: datetime | None = None


def variant_of(task: Any, **changes: Any) -> Any:
    """As `task.using`, but with no validation: a job may be on a queue that the settings no longer list."""
    variant = object.__new__(type(task))
    for field in dataclasses.fields(task):
        object.__setattr__(variant, field.name, changes.get(field.name, getattr(task, field.name)))
    return variant


def task_result(
    task: Any, job_id: str, call: TaskCall, status: Any, created_at: datetime, attempts: Sequence[AttemptInfo] = ()
) -> Any:
    return TaskResult(
        task=task,
        id=job_id,
        status=status,
        enqueued_at=_as_django_time(created_at),
        started_at=_as_django_time(attempts[0].started_at) if attempts else None,
        last_attempted_at=_as_django_time(attempts[-1].started_at) if attempts else None,
        finished_at=None,
        args=call.args,
        kwargs=call.kwargs,
        backend=task.backend,
        errors=[_error_of(each) for each in attempts if each.status in ("failed", "lease_lost")],
        worker_ids=[each.worker for each in attempts],
    )


def finish(result: Any, status: Any, at: datetime, return_value: Any = None) -> None:
    """A result is frozen, and this is how Django's own backends fill it in."""
    for name, value in (("status", status), ("finished_at", _as_django_time(at)), ("_return_value", return_value)):
        object.__setattr__(result, name, value)


def result_of_job(task: Any, alias: str, job: JobInfo, attempts: Sequence[AttemptInfo]) -> Any:
    try:
        call = TaskCall.model_validate(job.payload)
    except ValueError:
        # Another producer's job may have no payload, or one that it has failed for.
        call = TaskCall()
    task = variant_of(task, backend=alias, queue_name=job.queue_name, priority=job.priority, run_after=call.run_after)
    status = _STATUSES.get(job.status, Status.FAILED)
    result = task_result(task, job.id, call, status, job.created_at, attempts)
    if job.completed_at:
        finish(result, status, job.completed_at, job.result)
    if status == Status.FAILED and (job.status != "deadletter" or not result.errors):
        result.errors.append(_error_without_exception(f"the job ended as {job.status}: {job.reason}"))
    return result


def _error_of(attempt: AttemptInfo) -> Any:
    if attempt.error_class:
        return TaskError(exception_class_path=attempt.error_class, traceback=attempt.traceback)
    return _error_without_exception(attempt.error, attempt.traceback)


def _error_without_exception(reason: str | None, evidence: str | None = None) -> Any:
    """A timeout, a crash or a cancel raises nothing, but the API has no other way to say why a task failed."""
    return TaskError(exception_class_path=_NO_EXCEPTION, traceback=f"{evidence or ''}{_NO_EXCEPTION}: {reason}\n")


def _as_django_time(moment: datetime) -> datetime:
    """Return a time that can be compared with `timezone.now()`."""
    return moment if settings.USE_TZ else timezone.make_naive(moment, timezone.get_default_timezone())
