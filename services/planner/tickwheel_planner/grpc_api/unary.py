"""The calls that have one request and one response."""

from pydantic import BaseModel

from tickwheel.errors import InvalidInput, TickwheelError
from tickwheel.internal.model.fields import Name, QueueName
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.store.jobs.state import unpack_state
from tickwheel_planner import metrics
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.grpc_api import conversions, messages
from tickwheel_planner.grpc_api.calls import Call
from tickwheel_planner.grpc_api.conversions import validated
from tickwheel_planner.job_views import job_stats
from tickwheel_planner.remote_jobs import LEASE_SECONDS
from tickwheel_planner.remote_workers import HEARTBEAT_SECONDS
from tickwheel_planner.worker_requests import Registration, WorkerHeartbeat

# Clients refuse a message of more than 4 MiB by default. A claim counts JSON, which can be much shorter than a Struct.
_MOST_REPLY_BYTES = 4_000_000
_ENOUGH_CLAIMED_BYTES = 512 * 1024


class _Names(BaseModel):
    queue_name: QueueName | None = None
    worker_id: Name | None = None


async def enqueue(call: Call, request: messages.EnqueueRequest) -> messages.EnqueueResponse:
    admission = call.context.admission
    [job] = await admission.prepare(call.tenant, [conversions.job_fields_of(request)])
    if isinstance(job, TickwheelError):
        raise job
    await admission.check_quotas(call.tenant, 1)
    [verdict] = await call.context.store.submission.submit([job])
    if isinstance(verdict, TickwheelError):
        raise verdict
    metrics.SUBMITTED_VIA_GRPC.inc(verdict.created)
    return messages.EnqueueResponse(job_id=verdict.id, created=verdict.created)


async def dequeue(call: Call, request: messages.DequeueRequest) -> messages.DequeueResponse:
    if request.HasField("max_jobs"):
        raise InvalidInput("max_jobs: is only for a stream; give batch_size")

    async def has_left() -> bool:
        return call.rpc.done()

    claim, jobs = conversions.claim_of(request), call.context.remote_jobs
    await call.context.workers.note_alive(call.tenant, claim.worker_id, {}, claim.queue_name)
    lease, deliveries = await jobs.claim(call.tenant, claim, has_left, _ENOUGH_CLAIMED_BYTES)
    response, size = messages.DequeueResponse(), 0
    for place, delivery in enumerate(deliveries):
        conversions.write_claimed(job := response.jobs.add(), delivery, unpack_state(delivery.state), lease)
        if (size := size + job.ByteSize()) > _MOST_REPLY_BYTES and place:
            del response.jobs[-1]
            await jobs.hand_back({each.id: lease.id for each in deliveries[place:]}, "the reply had no room for it")
            break
    metrics.CLAIMED_OVER_GRPC.inc(len(response.jobs))
    return response


async def complete(call: Call, request: messages.CompleteRequest) -> messages.CompleteResponse:
    await call.context.remote_jobs.report(call.tenant, request.job_id, conversions.completion_of(request))
    return messages.CompleteResponse(success=True)


async def fail(call: Call, request: messages.FailRequest) -> messages.FailResponse:
    id, store = request.job_id, call.context.store
    await call.context.remote_jobs.report(call.tenant, id, conversions.failure_of(request))
    return conversions.fail_response((await store.jobs.read_states([id])).get(id), store.clock.now())


async def renew_lease(call: Call, request: messages.RenewLeaseRequest) -> messages.RenewLeaseResponse:
    renewal = conversions.renewal_of(request)
    return conversions.renew_response(await call.context.remote_jobs.renew(call.tenant, request.job_id, renewal))


async def get_job(call: Call, request: messages.GetJobRequest) -> messages.GetJobResponse:
    store, response = call.context.store, messages.GetJobResponse()
    job = await anywhere.get_job(store, call.tenant, request.job_id)
    conversions.write_stored(response.job, job, store.clock.now())
    return response


async def get_queue_stats(call: Call, request: messages.GetQueueStatsRequest) -> messages.GetQueueStatsResponse:
    validated(_Names, queue_name=request.queue_name)
    queue_id = queue_id_of(call.tenant, request.queue_name)
    counts = (await call.context.store.listing.count([queue_id]))[queue_id]
    return messages.GetQueueStatsResponse(
        queue_name=request.queue_name,
        max_age_ms=counts.oldest_pending_ms if counts.pending else 0,
        **job_stats(counts).model_dump(
            include={"scheduled", "pending", "processing", "completed", "deadletter", "total"}
        ),
    )


async def register(call: Call, request: messages.RegisterWorkerRequest) -> messages.RegisterWorkerResponse:
    worker = validated(
        Registration,
        queue_name=request.queue_name,
        hostname=request.hostname,
        worker_id=request.worker_id or None,
        max_concurrency=request.max_concurrency,
    )
    return messages.RegisterWorkerResponse(
        worker_id=await call.context.workers.register(call.tenant, worker),
        lease_duration_secs=LEASE_SECONDS,
        heartbeat_interval_secs=HEARTBEAT_SECONDS,
    )


async def heartbeat(call: Call, request: messages.HeartbeatRequest) -> messages.HeartbeatResponse:
    validated(_Names, worker_id=request.worker_id)
    beat = validated(WorkerHeartbeat, current_jobs=request.current_jobs, status=request.status or None)
    await call.context.workers.heartbeat(call.tenant, request.worker_id, beat)
    return messages.HeartbeatResponse(acknowledged=True)


async def deregister(call: Call, request: messages.DeregisterRequest) -> messages.DeregisterResponse:
    validated(_Names, worker_id=request.worker_id)
    await call.context.workers.deregister(call.tenant, request.worker_id)
    return messages.DeregisterResponse(success=True)
