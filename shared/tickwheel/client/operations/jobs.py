"""Jobs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal, Unpack

from tickwheel.client.bulk import Bulk
from tickwheel.client.fields import Delay, JobFields, JobFilters, Time, encode_filters, encode_job, time_after
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, segment
from tickwheel.client.polling import poll
from tickwheel.client.typed import HandlerOf
from tickwheel.errors import InvalidInput, JobFailed
from tickwheel.job_id import JobId, job_id_in


def submit(
    planner: Planner,
    type: str | HandlerOf[Any],
    payload: Any = None,
    *,
    delay: Delay | None = None,
    **fields: Unpack[JobFields],
) -> Steps[JobId]:
    """Store a job and return its id. `delay` is in seconds or a timedelta; times must carry a zone.

    `type` is a name, or a handler, whose queue and default fields then apply.
    """
    job = encode_job({"type": type, "payload": payload, "delay": delay, **fields})
    reply = yield from planner.call("POST", "/jobs", job, repeat="keyed")
    planner.warn(reply)
    return job_id_in(reply, "id")


def submit_many(
    planner: Planner, jobs: Iterable[Mapping[str, Any]], *, delay: Delay | None = None
) -> Steps[list[JobId]]:
    """Store any number of jobs, each a dict of `submit`'s arguments, and return their ids in order.

    `delay` is for those that give no time of their own. If some are refused the rest are still stored, and `BulkError`
    tells which.
    """
    return Bulk(planner, "jobs", "keyed").send(jobs, partial(encode_job, delay=delay))


def get(planner: Planner, job_id: str) -> Steps[replies.JobInfo]:
    """Return a job as it is now."""
    return planner.get(replies.JobInfo, f"/jobs/{segment(job_id)}")


def wait(planner: Planner, job_id: str, timeout: float | None = None) -> Steps[replies.JobInfo]:
    """Return a job once it has ended, whatever its status. After `timeout` seconds, raise `WaitTimeout`."""
    return poll(planner, replies.JobInfo, f"/jobs/{segment(job_id)}", f"the job {job_id}", timeout)


def result(planner: Planner, job_id: str, timeout: float | None = None) -> Steps[Any]:
    """Return a job's result once it has completed. If it ends in another way, raise `JobFailed`."""
    job = yield from wait(planner, job_id, timeout)
    if job.status != "completed":
        cause = (job.last_error or job.reason) if job.status == "deadletter" else (job.reason or job.last_error)
        raise JobFailed(f"job {job.id} of type {job.type!r} ended as {job.status}: {cause}", job=job)
    return job.result


def cancel(planner: Planner, job_id: str, force: bool = False, *, free_idempotency_key: bool = False) -> Steps[None]:
    """Cancel a job. One that is running needs `force`; one that has ended in another way raises `Conflict`.

    With `free_idempotency_key`, its key can make a new job, even if this one was cancelled earlier.
    """
    options = {"force": force, "free_idempotency_key": free_idempotency_key}
    query = "&".join(f"{name}=true" for name, is_set in options.items() if is_set)
    yield from planner.call("DELETE", f"/jobs/{segment(job_id)}{query and '?'}{query}", repeat="harmless")


def retry(planner: Planner, job_id: str, clear_steps: Iterable[str] | bool | None = None) -> Steps[replies.JobInfo]:
    """Run a dead-lettered job again. The steps named in `clear_steps`, or with True all of them, also run again."""
    if isinstance(clear_steps, Iterable):
        clear_steps = [clear_steps] if isinstance(clear_steps, str) else list(clear_steps)
    body = {"clear_steps": clear_steps} if clear_steps else None
    return planner.change(replies.JobInfo, "POST", f"/jobs/{segment(job_id)}/retry", body, repeat="never")


def set_priority(planner: Planner, job_id: str, priority: int) -> Steps[replies.PriorityChanged]:
    """Give a job another priority. One that is running or has ended raises `Conflict`."""
    path = f"/jobs/{segment(job_id)}/priority"
    return planner.change(replies.PriorityChanged, "PUT", path, {"priority": priority}, repeat="harmless")


def reschedule(
    planner: Planner, job_id: str, at: Time | None = None, *, delay: Delay | None = None
) -> Steps[replies.JobInfo]:
    """Move a job, or its next retry, to a time or by a delay from now. One that is running raises `Conflict`."""
    if (at is None) == (delay is None):
        raise InvalidInput("give one of at and delay")
    body = {"scheduled_at": at if delay is None else time_after(delay)}
    return planner.change(replies.JobInfo, "POST", f"/jobs/{segment(job_id)}/reschedule", body, repeat="harmless")


def list_jobs(
    planner: Planner,
    *,
    limit: int | None = 100,
    offset: int = 0,
    order_dir: Literal["asc", "desc"] | None = None,
    **filters: Unpack[JobFilters],
) -> Steps[list[replies.JobInfo]]:
    """List the jobs that match all the filters, newest first. `status` and `tag` take one value or several."""
    # The first release took an empty list of statuses for all of them.
    if filters.get("status") in ((), [], set()):
        filters["status"] = None
    return planner.pages(replies.JobInfo, "/jobs", limit, offset, order_dir=order_dir, **encode_filters(filters))


def job_stats(planner: Planner) -> Steps[replies.JobStats]:
    """Count the jobs in each status."""
    return planner.get(replies.JobStats, "/jobs/stats")


def job_history(planner: Planner, job_id: str) -> Steps[list[replies.JobEvent]]:
    """List what has happened to a job, oldest first."""
    return planner.pages(replies.JobEvent, f"/jobs/{segment(job_id)}/history")


def job_attempts(planner: Planner, job_id: str) -> Steps[list[replies.AttemptInfo]]:
    """List a job's attempts, each with its worker, times, error and traceback."""
    return planner.get_list(replies.AttemptInfo, f"/jobs/{segment(job_id)}/attempts")
