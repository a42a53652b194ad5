"""Running jobs over HTTP, with no executor. A lease that has been lost raises `LeaseLost`."""

from __future__ import annotations

from typing import Any

from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, given, segment


def list_workers(planner: Planner) -> Steps[list[replies.WorkerInfo]]:
    """List the executors and HTTP workers that serve the tenant."""
    return planner.pages(replies.WorkerInfo, "/workers")


def get_worker(planner: Planner, worker_id: str) -> Steps[replies.WorkerInfo]:
    """Return an executor or HTTP worker."""
    return planner.get(replies.WorkerInfo, f"/workers/{segment(worker_id)}")


def register_worker(
    planner: Planner, queue_name: str, hostname: str, *, worker_id: str | None = None, max_concurrency: int = 1
) -> Steps[replies.WorkerRegistered]:
    """Announce an HTTP worker, which stays listed for as long as it calls `heartbeat_worker`."""
    body = given(queue_name=queue_name, hostname=hostname, worker_id=worker_id, max_concurrency=max_concurrency)
    return planner.change(replies.WorkerRegistered, "POST", "/workers/register", body, repeat="harmless")


def heartbeat_worker(planner: Planner, worker_id: str, *, current_jobs: int = 0) -> Steps[None]:
    """Say that a worker is still there."""
    body = {"current_jobs": current_jobs}
    yield from planner.call("POST", f"/workers/{segment(worker_id)}/heartbeat", body, repeat="harmless")


def deregister_worker(planner: Planner, worker_id: str) -> Steps[None]:
    """Take a worker off the list."""
    yield from planner.call("POST", f"/workers/{segment(worker_id)}/deregister", repeat="deleting")


def claim(
    planner: Planner,
    queue_name: str,
    worker_id: str,
    *,
    limit: int = 1,
    lease_duration_secs: int = 30,
    wait_seconds: float = 0,
) -> Steps[list[replies.ClaimedJob]]:
    """Lease up to `limit` due jobs, waiting up to `wait_seconds` for the first."""
    body = {
        "queue_name": queue_name,
        "worker_id": worker_id,
        "limit": limit,
        "lease_duration_secs": lease_duration_secs,
        "wait_seconds": wait_seconds,
    }
    steps = planner.change(replies.Claimed, "POST", "/jobs/claim", body, repeat="never", wait_seconds=wait_seconds)
    return (yield from steps).jobs


def heartbeat(
    planner: Planner, job_id: str, worker_id: str, lease_id: str, *, lease_duration_secs: int = 30
) -> Steps[None]:
    """Extend the lease of a claimed job."""
    return _report(planner, job_id, "heartbeat", worker_id, lease_id, lease_duration_secs=lease_duration_secs)


def complete(planner: Planner, job_id: str, worker_id: str, lease_id: str, result: Any = None) -> Steps[None]:
    """Record that a claimed job is done."""
    return _report(planner, job_id, "complete", worker_id, lease_id, result=result)


def fail(planner: Planner, job_id: str, worker_id: str, lease_id: str, error: str) -> Steps[None]:
    """Record that an attempt failed. The job is retried or dead-lettered by its own rules."""
    return _report(planner, job_id, "fail", worker_id, lease_id, error=error)


def _report(planner: Planner, job_id: str, route: str, worker_id: str, lease_id: str, **fields: Any) -> Steps[None]:
    body = {"worker_id": worker_id, "lease_id": lease_id, **fields}
    yield from planner.call("POST", f"/jobs/{segment(job_id)}/{route}", body, repeat="harmless")
