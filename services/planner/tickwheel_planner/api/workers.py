"""The routes for workers in any language."""

from typing import Any

from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES
from tickwheel.replies import Claimed, ClaimedJob, Success, WorkerInfo, WorkerRegistered
from tickwheel_planner import metrics
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.remote_jobs import LEASE_SECONDS, Lease, whole_timeout
from tickwheel_planner.remote_workers import HEARTBEAT_SECONDS, no_such_worker
from tickwheel_planner.worker_requests import Claim, Completion, Failure, Registration, Renewal, WorkerHeartbeat

route = Routes("Workers")


@route("POST", "/jobs/claim", "worker", body=Claim)
async def claim_jobs(call: Call) -> Claimed:
    """A queue that does not exist is empty, and is not made."""
    claim = await call.read(Claim)
    await call.context.workers.note_alive(call.tenant, claim.worker_id, {}, claim.queue_name)
    lease, deliveries = await call.context.remote_jobs.claim(call.tenant, claim, call.is_disconnected)
    metrics.CLAIMED_OVER_HTTP.inc(len(deliveries))
    return Claimed(jobs=[_claimed_job(each, claim.queue_name, lease) for each in deliveries])


@route("POST", "/jobs/{id}/heartbeat", "worker", body=Renewal)
async def renew_lease(call: Call, id: str) -> Success:
    """Answers 409 once the worker must stop: the lease is lost, or the job has timed out or been cancelled."""
    await call.context.remote_jobs.renew(call.tenant, id, await call.read(Renewal))
    return Success()


@route("POST", "/jobs/{id}/complete", "worker", body=Completion)
async def complete_job(call: Call, id: str) -> Success:
    await call.context.remote_jobs.report(call.tenant, id, await call.read(Completion))
    return Success()


@route("POST", "/jobs/{id}/fail", "worker", body=Failure)
async def fail_job(call: Call, id: str) -> Success:
    await call.context.remote_jobs.report(call.tenant, id, await call.read(Failure))
    return Success()


@route("POST", "/workers/register", "worker", body=Registration, status_code=201)
async def register_worker(call: Call) -> WorkerRegistered:
    worker = await call.read(Registration)
    return WorkerRegistered(
        id=await call.context.workers.register(call.tenant, worker),
        queue_name=worker.queue_name,
        lease_duration_secs=LEASE_SECONDS,
        heartbeat_interval_secs=HEARTBEAT_SECONDS,
    )


@route("POST", "/workers/{id}/heartbeat", "worker", body=WorkerHeartbeat)
async def worker_heartbeat(call: Call, id: str) -> Success:
    await call.context.workers.heartbeat(call.tenant, id, await call.read(WorkerHeartbeat))
    return Success()


@route("POST", "/workers/{id}/deregister", "worker", status_code=204)
async def deregister_worker(call: Call, id: str) -> None:
    await call.context.workers.deregister(call.tenant, id)


@route("GET", "/workers", "read")
async def list_workers(call: Call, page: Paging) -> list[WorkerInfo]:
    """The executors and HTTP workers that serve the tenant."""
    workers = await call.store.members.serving(call.tenant)
    return page.cut([_worker_info(id, info) for id, info in sorted(workers.items())], lambda worker: worker.id)


@route("GET", "/workers/{id}", "read")
async def get_worker(call: Call, id: str) -> WorkerInfo:
    if (info := (await call.store.members.serving(call.tenant)).get(id)) is None:
        raise no_such_worker(id)
    return _worker_info(id, info)


def _claimed_job(job: Delivery, queue_name: str, lease: Lease) -> ClaimedJob:
    return ClaimedJob(
        id=job.id,
        type=job.body["type"],
        queue_name=queue_name,
        payload=job.body.get("payload"),
        attempt=job.attempt,
        retry_count=job.retry_count,
        max_retries=job.body.get("max_retries", DEFAULT_MAX_RETRIES),
        timeout_seconds=whole_timeout(job.body),
        key=job.body.get("key"),
        idempotency_key=job.idempotency_key or job.id,
        scheduled_at=as_datetime(job.scheduled_ms),
        lease_id=lease.id,
        lease_expires_at=as_datetime(lease.ends_ms),
        results=job.body.get("results", {}),
    )


def _worker_info(id: str, info: dict[str, Any]) -> WorkerInfo:
    return WorkerInfo(
        id=id,
        kind="executor" if "tenants" in info else "http",
        queue_name=info["queues"][0],
        queue_names=info["queues"],
        last_heartbeat=as_datetime(info["seen_ms"]),
        **{name: info[name] for name in ("hostname", "status", "current_jobs", "max_concurrency")},
    )
