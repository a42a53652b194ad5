"""Jobs."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Unpack

from tickwheel.client.bulk import Bulk
from tickwheel.client.fields import Delay, JobFields, encode_job
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, segment
from tickwheel.errors import Unavailable, WaitTimeout

_ENDED = ("completed", "deadletter", "cancelled", "skipped")
_FIRST_POLL_SECONDS = 0.01
_LONGEST_POLL_SECONDS = 0.5


def submit(
    planner: Planner, type: str, payload: Any = None, *, delay: Delay | None = None, **fields: Unpack[JobFields]
) -> Steps[str]:
    """Store a job and return its id. `delay` is in seconds or a timedelta; times must carry a zone."""
    job = encode_job({"type": type, "payload": payload, "delay": delay, **fields})
    reply = yield from planner.call("POST", "/jobs", job, repeat="keyed")
    planner.warn(reply)
    return str(reply["id"])


def submit_many(planner: Planner, jobs: Iterable[Mapping[str, Any]], *, delay: Delay | None = None) -> Steps[list[str]]:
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
    deadline = None if timeout is None else time.monotonic() + timeout
    pause, status = _FIRST_POLL_SECONDS, None
    while True:
        try:
            job = yield from planner.get(replies.JobInfo, f"/jobs/{segment(job_id)}", deadline=deadline)
        except Unavailable as error:
            if deadline is None or status is None:
                raise
            raise WaitTimeout(f"the job {job_id} was {status} when last seen; {error}") from error
        if (status := job.status) in _ENDED:
            return job
        seconds_left = pause if deadline is None else deadline - time.monotonic()
        if seconds_left <= 0:
            raise WaitTimeout(f"the job {job_id} is still {status} after {timeout:g} s")
        yield min(pause, seconds_left)
        pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)


def cancel(planner: Planner, job_id: str, force: bool = False) -> Steps[None]:
    """Cancel a job. One that is running needs `force`; one that has ended in another way raises `Conflict`."""
    query = "?force=true" if force else ""
    yield from planner.call("DELETE", f"/jobs/{segment(job_id)}{query}", repeat="harmless")


def retry(planner: Planner, job_id: str) -> Steps[replies.JobInfo]:
    """Run a dead-lettered job again."""
    return planner.change(replies.JobInfo, "POST", f"/jobs/{segment(job_id)}/retry", repeat="never")


def list_jobs(
    planner: Planner,
    *,
    status: str | Iterable[str] | None = None,
    queue_name: str | None = None,
    type: str | None = None,
    limit: int | None = 100,
    offset: int = 0,
) -> Steps[list[replies.JobInfo]]:
    """List jobs, newest first. `status` is one status or several."""
    statuses = status if status is None or isinstance(status, str) else ",".join(status)
    return planner.pages(replies.JobInfo, "/jobs", limit, offset, status=statuses, queue_name=queue_name, job_type=type)


def job_stats(planner: Planner) -> Steps[replies.JobStats]:
    """Count the jobs in each status."""
    return planner.get(replies.JobStats, "/jobs/stats")


def job_history(planner: Planner, job_id: str) -> Steps[list[replies.JobEvent]]:
    """List what has happened to a job, oldest first."""
    return planner.pages(replies.JobEvent, f"/jobs/{segment(job_id)}/history")


def job_attempts(planner: Planner, job_id: str) -> Steps[list[replies.AttemptInfo]]:
    """List a job's attempts, each with its worker, times, error and traceback."""
    return planner.get_list(replies.AttemptInfo, f"/jobs/{segment(job_id)}/attempts")
