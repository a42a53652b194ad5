"""The gRPC client of Spooled's own SDK, unchanged."""

import pytest
from spooled import errors
from spooled.grpc import client as spooled

from tests.planner.api.sdk_calls import new_sdk
from tests.planner.api.team import QUEUE, Team


@pytest.fixture
def sdk(team):
    with new_sdk(team.cluster, team.key) as client:
        yield client


def test_a_job_from_enqueue_to_its_end(sdk, team):
    assert sdk.grpc.wait_for_ready(30)
    options = {"priority": 5, "max_retries": 2, "timeout_seconds": 60, "idempotency_key": "a", "tags": {"t": "u"}}
    first, again = (sdk.grpc.queue.enqueue(QUEUE, {"n": 1, "half": 0.5}, **options) for _ in "12")

    assert (first.created, again.created, again.job_id) == (True, False, first.job_id)
    stored = team.wait(first.job_id, "pending")
    assert (repr(stored["payload"]), {name: stored[name] for name in options}) == ("{'half': 0.5, 'n': 1}", options)
    stats = sdk.grpc.queue.get_queue_stats(QUEUE)
    assert (stats.pending, stats.total) == (1, 1)
    [job] = sdk.grpc.queue.dequeue(QUEUE, "w", batch_size=5).jobs
    assert (job.status, job.payload, job.priority, job.timeout_seconds) == ("processing", stored["payload"], 5, 60)
    assert sdk.grpc.queue.get_job(job.id).job.lease_id is None
    assert sdk.grpc.queue.renew_lease(job.id, "w", 600, lease_id=job.lease_id).new_expires_at > job.lease_expires_at
    with pytest.raises(errors.ConflictError) as lost:
        sdk.grpc.queue.complete(job.id, "w", lease_id="another")
    assert lost.value.code == "LEASE_EXPIRED"
    for _ in "12":
        assert sdk.grpc.queue.complete(job.id, "w", {"a": [1]}, lease_id=job.lease_id).success
    done = sdk.grpc.queue.get_job(job.id).job
    assert (done.status, done.result, done.organization_id) == ("completed", {"a": [1]}, team.name)
    assert done.created_at <= done.started_at <= done.completed_at


def test_failures_on_a_stream_of_jobs(sdk, team):
    stream = sdk.grpc.queue.stream_jobs(QUEUE, "w")
    for retry, status in ((True, "scheduled"), (False, "deadletter")):
        id = team.submit(backoff={"kind": "fixed", "delay_seconds": 1000})
        answer = sdk.grpc.queue.fail(id, "w", "it broke", retry=retry, lease_id=next(stream).lease_id)

        job = sdk.grpc.queue.get_job(id).job
        assert (answer.will_retry, answer.next_retry_delay_secs > 500) == (retry, retry)
        assert (job.status, job.last_error) == (status, "it broke")
    stream.cancel()


def test_a_stream_in_both_directions(sdk, team):
    stream = sdk.grpc.queue.process_jobs()
    stream.send(
        spooled.ProcessRequest(dequeue=spooled.GrpcDequeueRequest(queue_name=QUEUE, worker_id="w", batch_size=2))
    )
    ids, responses = {team.submit(), team.submit()}, stream.receive()
    jobs = [next(responses).job for _ in ids]
    good, bad = ({"job_id": job.id, "worker_id": "w", "lease_id": job.lease_id} for job in jobs)

    stream.send(spooled.ProcessRequest(renew_lease=spooled.GrpcRenewLeaseRequest(**good)))
    stream.send(spooled.ProcessRequest(complete=spooled.GrpcCompleteRequest(**good, result={"a": 1})))
    stream.send(spooled.ProcessRequest(renew_lease=spooled.GrpcRenewLeaseRequest(**good)))
    stream.send(spooled.ProcessRequest(fail=spooled.GrpcFailRequest(**bad, error="it broke")))
    stream.end()
    renewed, completed, too_late, failed = responses
    assert {job.id for job in jobs} == ids
    assert (renewed.renew_lease.success, completed.complete.success, failed.fail.will_retry) == (True, True, True)
    assert too_late.error_code == "LEASE_EXPIRED"
    assert team.read(f"/jobs/{good['job_id']}")["result"] == {"a": 1}


def test_workers(sdk, team):
    id = sdk.grpc.workers.register(QUEUE, "box", max_concurrency=3, metadata={"a": "b"}).worker_id

    assert sdk.grpc.workers.heartbeat(id, current_jobs=2).acknowledged
    listed = team.read(f"/workers/{id}")
    assert (listed["hostname"], listed["current_jobs"], listed["max_concurrency"]) == ("box", 2, 3)
    assert sdk.grpc.workers.deregister(id).success
    with pytest.raises(errors.NotFoundError):
        sdk.grpc.workers.heartbeat(id)


@pytest.mark.parametrize(
    ("quota", "error"), [("max_stored_jobs", errors.QuotaExceededError), ("max_submit_rate", errors.RateLimitError)]
)
def test_quotas_arrive_as_the_sdks_own_errors(cluster, quota, error):
    with Team(cluster, **{quota: 1}) as team, new_sdk(cluster, team.key) as sdk, pytest.raises(error, match=quota):
        for _ in range(50):
            sdk.grpc.queue.enqueue(QUEUE, {})
