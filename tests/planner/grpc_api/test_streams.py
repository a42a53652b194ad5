"""What a stream holds, and what becomes of that when it ends."""

import asyncio

from tests.harness import wait_for
from tests.planner.api.team import QUEUE, in_seconds, ok
from tests.planner.grpc_api.wire import ORDER, Wire, lease_of, refusal
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import shard_of

# No test outlasts this, so a job that comes back was freed.
LONG = ORDER | {"lease_duration_secs": 3600}


def submit_many(team, count):
    bulk = ok(
        team.post("/jobs/bulk", json={"queue_name": QUEUE, "jobs": [{"payload": {"n": n}} for n in range(count)]})
    )
    return {each["job_id"] for each in bulk["succeeded"]}


def counts(team):
    stats = team.read("/jobs/stats")
    return stats["processing"], stats["pending"]


async def complete_in_the_store(cluster, job):
    store = Store(cluster.settings)
    try:
        await store.open()
        assert await store.attempts.finish(shard_of(job.id), [job.id], [job.lease_id], [True]) == {}
    finally:
        await store.close()


def test_a_standing_order_runs_each_job_once_and_never_passes_its_limit(team, wire):
    stream, ids = wire.ProcessJobs(), submit_many(team, 200)
    stream.send(dequeue=LONG | {"max_jobs": 20})
    held, seen, answered = stream.jobs(20), [], []

    wait_for(lambda: counts(team) == (20, 180))
    while len(answered) < len(ids):
        for job in held:
            stream.send(complete=lease_of(job))
            seen.append(job.id)
        [response] = stream.take(1)
        held = [response.job] if response.HasField("job") else []
        answered += [response.job_id] * response.complete.success
    assert (answered, set(seen)) == (seen, ids)
    stream.send(dequeue=LONG | {"max_jobs": 0})
    stream.send()
    assert "the request is empty" in stream.take(1)[0].error.message
    team.wait(team.submit(), "pending")
    stream.close()
    assert (list(stream), team.read("/jobs/stats")["completed"]) == ([], 200)


def test_a_stream_that_sends_a_batch_is_answered_in_batches(team, wire):
    def take(count):
        found = []
        while len(found) < count:
            [response] = stream.take(1)
            assert response.batch
            found += response.batch
        return found

    stream, ids = wire.ProcessJobs(), submit_many(team, 30)
    stream.send(batch=[{"dequeue": LONG | {"max_jobs": 30}}])
    first, *others = (lease_of(each.job) for each in take(30))

    wrong = [first | {"job_id": "none"}, first | {"lease_id": "another"}, first | {"result_json": "{"}]
    stream.send(batch=[{"complete": each} for each in (*wrong, first, first, *others)])
    answers = take(34)
    assert [each.error.code for each in answers] == ["NOT_FOUND", "LEASE_EXPIRED", "INVALID_JSON"] + [""] * 31
    assert ({each.job_id for each in answers[3:]}, team.read("/jobs/stats")["completed"]) == (ids, 30)
    stream.send(batch=[{}] * 1001)
    assert refusal(iter, stream)[0] == "INVALID_ARGUMENT"


def test_requests_for_jobs_add_up_to_no_more_than_the_registered_concurrency(team, wire):
    wire.Register(**ORDER, hostname="box", max_concurrency=3)
    stream = wire.ProcessJobs()
    for _ in "12":
        stream.send(dequeue=LONG | {"batch_size": 2})
    submit_many(team, 6)

    jobs = stream.jobs(3)
    wait_for(lambda: counts(team) == (3, 3))
    for job in jobs:
        wire.Complete(**lease_of(job))
    stream.jobs(1)
    wait_for(lambda: counts(team) == (1, 2))


def test_a_job_is_sent_when_due_and_the_next_once_it_is_reported_by_any_way(team, wire):
    stream = wire.StreamJobs(**LONG)
    ids = [team.submit(scheduled_at=in_seconds(0.3 + n / 100)) for n in range(3)]

    first = next(stream)
    assert first.started_at.ToMilliseconds() >= first.scheduled_at.ToMilliseconds()
    wait_for(lambda: counts(team) == (1, 2))
    ok(team.report({"id": first.id, "lease_id": first.lease_id}, "complete"))
    second = next(stream)
    # The stream's planner hears nothing of a report that goes to another.
    asyncio.run(complete_in_the_store(team.cluster, second))
    assert {first.id, second.id, next(stream).id} == set(ids)


def test_a_frozen_reader_is_sent_no_more_once_a_lease_has_run_out(team, wire):
    lost, other = team.submit(), team.submit(queue_name="other")
    both_ways, one_way = wire.ProcessJobs(), wire.StreamJobs(queue_name="other", worker_id="w", lease_duration_secs=1)
    both_ways.send(dequeue=ORDER | {"max_jobs": 1, "lease_duration_secs": 1})
    [job] = both_ways.jobs(1)

    status, message = refusal(lambda: one_way)
    assert (status, other in message) == ("FAILED_PRECONDITION", True)
    assert [team.wait(id, "pending")["attempt"] for id in (lost, other)] == [1, 1]
    both_ways.send(complete=lease_of(job))
    assert {(each.error.code, each.job.attempt) for each in both_ways.take(2)} == {("LEASE_EXPIRED", 0), ("", 2)}


def test_the_jobs_of_a_reader_that_goes_or_is_revoked_are_freed_unless_they_must_not_overlap(channel, team, wire):
    key = team.new_key("worker")
    plain, kept = team.submit(), [team.submit(key="account-7"), team.submit(max_lost_leases=0)]
    of_revoked = team.submit(queue_name="other")
    going, revoked = wire.ProcessJobs(), Wire(channel, key["key"]).StreamJobs(**LONG | {"queue_name": "other"})
    going.send(dequeue=LONG | {"max_jobs": 10})
    going.jobs(3)
    next(revoked)

    going.responses.cancel()
    ok(team.cluster.api.delete(f"/tenants/{team.name}/api-keys/{key['id']}"), 204)
    assert refusal(lambda: revoked)[0] == "UNAUTHENTICATED"
    for id in (plain, of_revoked):
        freed = team.wait(id, "pending")
        assert (freed["retry_count"], freed["lost_leases"]) == (0, 1)
    assert [team.read(f"/jobs/{id}")["status"] for id in kept] == ["processing"] * 2


def test_a_completion_after_the_timeout_fails_the_attempt(team, wire):
    id, stream = team.submit(timeout_seconds=0.001, max_retries=0), wire.ProcessJobs()
    stream.send(dequeue=LONG)
    [job] = stream.jobs(1)
    team.wait(team.submit(scheduled_at=in_seconds(0.01)), "pending")

    stream.send(complete=lease_of(job))
    assert "timed out" in stream.take(1)[0].error.message
    assert team.read(f"/jobs/{id}")["status"] == "deadletter"
