"""Workers in any language. They claim, renew and finish through the same transitions as executors."""

import asyncio
import math
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from tickwheel.errors import InvalidInput, LeaseLost, NotFound, Unavailable
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.fields import Name, QueueName, Seconds, as_datetime
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES, DEFAULT_TIMEOUT_SECONDS
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.model.values import encode_value
from tickwheel.internal.store.cluster.members import workers_of
from tickwheel.internal.store.ids import new_lease_id, shard_of
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.replies import Claimed, ClaimedJob, Success, WorkerInfo, WorkerRegistered
from tickwheel_planner import metrics
from tickwheel_planner.api.routing import Body, Call, Paging, Routes

route = Routes("Workers")

_LEASE_SECONDS = 30
_HEARTBEAT_SECONDS = 10
# A worker that has been silent for this long no longer counts as serving its queue.
_KEEP_MS = 90_000
_MOST_QUEUES_LISTED = 1000
_NO_TIMEOUT_SECONDS = 86_400
LeaseSeconds = Annotated[int, Field(strict=True, ge=1, le=3600)]
Count = Annotated[int, Field(strict=True, ge=0, le=1_000_000)]


class Registration(Body):
    queue_name: QueueName
    hostname: Name
    worker_id: Name | None = None
    worker_type: Name | None = None
    max_concurrency: Count | None = None
    metadata: Any = None
    version: Name | None = None


class WorkerHeartbeat(Body):
    current_jobs: Count = 0
    status: Literal["healthy", "degraded", "offline", "draining"] | None = None
    metadata: Any = None


class Claim(Body):
    queue_name: QueueName
    worker_id: Name
    limit: Annotated[int, Field(strict=True, ge=1, le=100)] | None = None
    lease_duration_secs: LeaseSeconds | None = None
    wait_seconds: Annotated[Seconds, Field(le=60)] | None = Field(None, description="How long to wait for a job.")


class Holder(Body):
    worker_id: Name | None = None
    lease_id: Name


class Renewal(Holder):
    lease_duration_secs: LeaseSeconds | None = None


class Completion(Holder):
    result: Any = None


class Failure(Holder):
    error: Annotated[str, StringConstraints(min_length=1)]


@route("POST", "/jobs/claim", "worker", body=Claim)
async def claim_jobs(call: Call) -> Claimed:
    """A queue that does not exist is empty, and is not made."""
    claim, store = await call.read(Claim), call.store
    queue_id, lease_id = call.queue_id(claim.queue_name), new_lease_id()
    claimer = Claimer(claim.worker_id, (claim.lease_duration_secs or _LEASE_SECONDS) * 1000)
    await _note_alive(call, claim.worker_id, {}, claim.queue_name)
    deliveries = await call.context.long_poll.claim(
        queue_id, claimer, lease_id, claim.limit or 1, claim.wait_seconds or 0, call.is_disconnected
    )
    metrics.CLAIMED_OVER_HTTP.inc(len(deliveries))
    dependants = [each for each in deliveries if "results_from" in each.body]
    await asyncio.gather(*(_add_results(call, each, lease_id) for each in dependants))
    jobs = [
        ClaimedJob(
            id=each.id,
            type=each.body["type"],
            queue_name=claim.queue_name,
            payload=each.body.get("payload"),
            attempt=each.attempt,
            retry_count=each.retry_count,
            max_retries=each.body.get("max_retries", DEFAULT_MAX_RETRIES),
            timeout_seconds=math.ceil(each.timeout_seconds) or _NO_TIMEOUT_SECONDS,
            key=each.body.get("key"),
            idempotency_key=each.idempotency_key or each.id,
            scheduled_at=as_datetime(each.scheduled_ms),
            lease_id=lease_id,
            lease_expires_at=as_datetime(int(store.clock.now()) + claimer.lease_ms),
            results=each.body.get("results", {}),
        )
        for each in deliveries
        if "results" in each.body or "results_from" not in each.body
    ]
    return Claimed(jobs=jobs)


@route("POST", "/jobs/{id}/heartbeat", "worker", body=Renewal)
async def renew_lease(call: Call, id: str) -> Success:
    """Answers 409 once the worker must stop: the lease is lost, or the job has timed out or been cancelled."""
    renewal, job = await call.read(Renewal), await call.store.jobs.get(call.tenant, id, entries=1)
    # The worker is not yet known to have stopped, so the job keeps its key until it reports or the lease runs out.
    if _holds(renewal, job) and job.state.flags & states.STOP:
        raise LeaseLost(f"job {id} has been cancelled; stop working on it")
    if timeout := _timeout_failure(call, job, renewal):
        await call.store.attempts.time_out(shard_of(id), id, renewal.lease_id, timeout)
        raise LeaseLost(f"job {id} has timed out; stop working on it")
    lease_ms = (renewal.lease_duration_secs or _LEASE_SECONDS) * 1000
    if await call.store.attempts.renew(shard_of(id), [id], [renewal.lease_id], lease_ms):
        raise _lost(id)
    await _note_alive(call, job.state.worker, {})
    return Success()


@route("POST", "/jobs/{id}/complete", "worker", body=Completion)
async def complete_job(call: Call, id: str) -> Success:
    completion, job = await call.read(Completion), await call.store.jobs.get(call.tenant, id, entries=1)
    if timeout := _timeout_failure(call, job, completion):
        await _finish(call, job, completion, timeout)
        raise LeaseLost(f"job {id} timed out before it completed, so the attempt has failed")
    result = None if completion.result is None else encode_value(completion.result, "result", call.store.settings)
    is_repeat = await _finish(call, job, completion, outcomes.completed(result))
    if is_repeat and (await call.store.jobs.get(call.tenant, id, entries=1)).state.status != states.COMPLETED:
        raise _lost(id)
    return Success()


@route("POST", "/jobs/{id}/fail", "worker", body=Failure)
async def fail_job(call: Call, id: str) -> Success:
    failure, job = await call.read(Failure), await call.store.jobs.get(call.tenant, id, entries=1)
    if job.state.status == states.COMPLETED:
        raise LeaseLost(f"job {id} has already completed")
    outcome = _timeout_failure(call, job, failure) or outcomes.failed(job.body, job.state.retries, failure.error)
    await _finish(call, job, failure, outcome)
    return Success()


@route("POST", "/workers/register", "worker", body=Registration, status_code=201)
async def register_worker(call: Call) -> WorkerRegistered:
    worker = await call.read(Registration)
    id = worker.worker_id or f"{worker.hostname[:40]}-{new_lease_id()[:8]}"
    await _note_alive(
        call, id, {"hostname": worker.hostname, "max_concurrency": worker.max_concurrency or 1}, worker.queue_name
    )
    about = {"worker_id": id, "hostname": worker.hostname, "queue_name": worker.queue_name}
    await call.store.feeds.announce(call.tenant, "worker.registered", **about)
    return WorkerRegistered(
        id=id,
        queue_name=worker.queue_name,
        lease_duration_secs=_LEASE_SECONDS,
        heartbeat_interval_secs=_HEARTBEAT_SECONDS,
    )


@route("POST", "/workers/{id}/heartbeat", "worker", body=WorkerHeartbeat)
async def worker_heartbeat(call: Call, id: str) -> Success:
    beat = await call.read(WorkerHeartbeat)
    if not await _note_alive(call, id, {"current_jobs": beat.current_jobs, "status": beat.status or "healthy"}):
        raise _no_such_worker(id)
    return Success()


@route("POST", "/workers/{id}/deregister", "worker", status_code=204)
async def deregister_worker(call: Call, id: str) -> None:
    if await call.store.members.find(workers_of(call.tenant), id) is None:
        raise _no_such_worker(id)
    await call.store.members.withdraw(workers_of(call.tenant), id)
    await call.store.feeds.announce(call.tenant, "worker.deregistered", worker_id=id)


@route("GET", "/workers", "read")
async def list_workers(call: Call, page: Paging) -> list[WorkerInfo]:
    """The executors and HTTP workers that serve the tenant."""
    workers = await call.store.members.serving(call.tenant)
    return page.cut([_worker_info(id, info) for id, info in sorted(workers.items())], lambda worker: worker.id)


@route("GET", "/workers/{id}", "read")
async def get_worker(call: Call, id: str) -> WorkerInfo:
    if (info := (await call.store.members.serving(call.tenant)).get(id)) is None:
        raise _no_such_worker(id)
    return _worker_info(id, info)


async def _add_results(call: Call, delivery: Delivery, lease_id: str) -> None:
    """Give a claimed job its dependencies' results, or else end its attempt."""
    try:
        delivery.body["results"] = await call.store.dependencies.results_for(delivery.id, delivery.body)
    except (InvalidInput, Unavailable) as error:
        outcome = outcomes.failed(delivery.body, delivery.retry_count, error.message, give_up=True)
        if isinstance(error, Unavailable):
            outcome = outcomes.interrupted("released", "its dependencies' results could not be reached")
        with suppress(Unavailable):  # its lease then runs out
            await call.store.attempts.finish(shard_of(delivery.id), [delivery.id], [lease_id], [outcome])


def _holds(holder: Holder, job: StoredJob) -> bool:
    return job.state.status == states.PROCESSING and job.state.lease_id == holder.lease_id


def _timeout_failure(call: Call, job: StoredJob, holder: Holder) -> Outcome | None:
    """Return the outcome of the holder's attempt, if that has passed its timeout."""
    timeout = job.body.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)
    if _holds(holder, job) and 0 < timeout * 1000 < call.store.clock.now() - job.state.started_ms:
        return outcomes.failed(job.body, job.state.retries, f"timed out after {timeout:g} s")
    return None


async def _finish(call: Call, job: StoredJob, holder: Holder, outcome: Outcome) -> bool:
    """Record the outcome. Returns whether this lease had already reported one."""
    refusal = (await call.store.attempts.finish(shard_of(job.id), [job.id], [holder.lease_id], [outcome])).get(0)
    if refusal == "lost":
        raise _lost(job.id)
    return refusal == "repeat"


async def _note_alive(call: Call, id: str, news: dict[str, Any], queue_name: str | None = None) -> bool:
    """Refresh a worker's entry. One that names a queue need not have registered. Returns whether there is one."""
    members, group = call.store.members, workers_of(call.tenant)
    info = await members.find(group, id)
    if info is None and queue_name is None:
        return False
    info = info or {"hostname": "", "queues": [], "status": "healthy", "current_jobs": 0, "max_concurrency": 1}
    is_new_queue = queue_name is not None and queue_name not in info["queues"]
    queues = [*info["queues"], queue_name][-_MOST_QUEUES_LISTED:] if is_new_queue else info["queues"]
    await members.announce(group, id, info | news | {"queues": queues}, _KEEP_MS)
    if is_new_queue:
        call.context.admission.note_worker(call.tenant)
    return True


def _worker_info(id: str, info: dict[str, Any]) -> WorkerInfo:
    return WorkerInfo(
        id=id,
        kind="executor" if "tenants" in info else "http",
        queue_name=info["queues"][0],
        queue_names=info["queues"],
        last_heartbeat=as_datetime(info["seen_ms"]),
        **{name: info[name] for name in ("hostname", "status", "current_jobs", "max_concurrency")},
    )


def _lost(id: str) -> LeaseLost:
    return LeaseLost(f"this lease no longer holds job {id}; stop working on it")


def _no_such_worker(id: str) -> NotFound:
    return NotFound(
        f"there is no worker {id[:255]!r}; one that has been silent for {_KEEP_MS // 1000} s must register again"
    )
