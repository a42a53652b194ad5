"""The Tasks API: the jobs of the queue `default` under other names."""

from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from fastapi import Query, Response
from pydantic import BaseModel, Field

from tickwheel.errors import Conflict, TickwheelError
from tickwheel.internal.model.fields import DEFAULT_QUEUE, Name, TimeMs, as_datetime
from tickwheel.internal.store.jobs.stored_jobs import no_such_job
from tickwheel.replies import JobInfo
from tickwheel_planner.api.job_filters import Filters
from tickwheel_planner.api.jobs import cancel_job, find_jobs, get_job, get_job_attempts
from tickwheel_planner.api.paging import Offset, Page
from tickwheel_planner.api.routing import Body, Call, Routes, validate
from tickwheel_planner.api.submitting import submit

route = Routes("Tasks", prefix="")

TaskStatus = Literal["PENDING", "RUNNING", "DONE", "FAILED", "CANCELED"]
_STATUSES: dict[str, TaskStatus] = {
    "scheduled": "PENDING",
    "pending": "PENDING",
    "processing": "RUNNING",
    "completed": "DONE",
    "deadletter": "FAILED",
    "cancelled": "CANCELED",
    "skipped": "CANCELED",
}
_BACKOFF = {"kind": "linear", "delay_seconds": 5}


class TaskSpec(Body):
    type: Name
    payload: Any = None
    runAt: TimeMs
    maxAttempts: Annotated[int, Field(strict=True, ge=1, le=5)] | None = None


class Task(BaseModel):
    id: str
    type: str
    payload: str = Field(description="As JSON text.")
    status: TaskStatus
    runAt: datetime
    attempt: int
    maxAttempts: int
    error: str | None


class TaskRun(BaseModel):
    attempt: int
    startedAt: datetime
    finishedAt: datetime | None
    status: TaskStatus
    error: str | None


@route("POST", "/tasks", "write", body=TaskSpec, repeatable=True, status_code=201)
async def create_task(call: Call) -> Task:
    raw = await call.read_bytes()
    task = validate(TaskSpec, await call.parse(raw))
    job = {
        "type": task.type,
        "payload": task.payload,
        "scheduled_at": as_datetime(task.runAt),
        "max_retries": (task.maxAttempts or 3) - 1,
        "backoff": _BACKOFF,
    }
    [verdict], _ = await submit(call, [job], raw)
    if isinstance(verdict, TickwheelError):
        raise verdict
    # The reply shows the task as it was created. By the time that it is read back, a task that was due may have run.
    created = {"status": "PENDING", "attempt": 0, "error": None} if verdict.created else {}
    return (await get_task(call, verdict.id)).model_copy(update=created)


@route("GET", "/tasks", "read")
async def list_tasks(
    call: Call,
    response: Response,
    status: TaskStatus | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Offset = 0,
) -> list[Task]:
    statuses = [ours for ours, theirs in _STATUSES.items() if status in (None, theirs)]
    filters = Filters(queue_name=DEFAULT_QUEUE, status=",".join(statuses))
    return list(map(_task, await find_jobs(call, Page(limit, offset, response), filters)))


@route("GET", "/tasks/{id}", "read")
async def get_task(call: Call, id: str) -> Task:
    job = await get_job(call, id)
    if job.queue_name != DEFAULT_QUEUE:
        raise no_such_job(id)
    return _task(job)


@route("GET", "/tasks/{id}/runs", "read")
async def get_task_runs(call: Call, id: str) -> list[TaskRun]:
    await get_task(call, id)
    return [
        TaskRun(
            attempt=each.attempt,
            startedAt=each.started_at,
            finishedAt=each.finished_at,
            status=_STATUSES.get(each.status, "FAILED"),
            error=each.error,
        )
        for each in await get_job_attempts(call, id)
    ]


@route("POST", "/tasks/{id}/cancel", "write", status_code=204)
async def cancel_task(call: Call, id: str) -> None:
    if (status := (await get_task(call, id)).status) != "PENDING":
        raise Conflict(f"task {id} is {status}, and only a PENDING one can be cancelled")
    await cancel_job(call, id)


def _task(job: JobInfo) -> Task:
    return Task(
        id=job.id,
        type=job.type,
        payload=orjson.dumps(job.payload).decode(),
        status=_STATUSES[job.status],
        runAt=job.next_attempt_at if job.attempt and job.next_attempt_at else job.scheduled_at,
        attempt=job.attempt,
        maxAttempts=job.max_retries + 1,
        error=None if job.status == "completed" else job.last_error,
    )
