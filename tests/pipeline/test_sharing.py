"""How slots are shared out: among executors, tenants and kinds of handler, and under a pause or a rate limit."""

import time

from tests.harness import wait_for
from tests.pipeline.helpers import starts, wait_until_completed, wait_until_partitions_are_shared

STEPS_APP = """
import asyncio, contextlib, itertools
from tests.harness.app import app

@app.handler("endless-steps")
async def endless_steps(job):
    for number in itertools.count():
        assert await job.step(str(number), lambda: job.payload) == job.payload

@app.handler("swallows-a-cancel")
async def swallows_a_cancel(job):
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.Event().wait()
    await asyncio.Event().wait()

@app.handler("one-step")
async def one_step(job):
    return await job.step("only", lambda: job.payload)
"""


def test_jobs_on_the_partitions_of_a_full_executor_start_on_an_idle_one(tenant_cluster):
    cluster = tenant_cluster
    full, idle = cluster.executor("--concurrency", 1), cluster.executor()
    cluster.start(full, idle)
    wait_until_partitions_are_shared(cluster, 2)

    cluster.submit_many([{"type": "hold", "payload": "never"}] * 40)

    wait_for(lambda: len(cluster.ledger()) == 40)
    assert sum(note.pid == full.pid for note in cluster.ledger()) <= 1
    assert idle.metric("tickwheel_claims_total", via="rescue") >= 19


def test_a_small_tenant_is_served_ahead_of_a_big_ones_backlog(new_cluster):
    cluster = new_cluster()
    cluster.start(cluster.planner(), cluster.dispatcher())
    tenant, key = cluster.new_tenant()
    cluster.start(cluster.executor("--tenant", "default", "--tenant", tenant, "--concurrency", 10))
    cluster.submit_many([{"type": "sleep", "payload": 0.2}] * 10_000)
    wait_for(cluster.ledger)

    with cluster.http(key) as api:
        api.post("/jobs/bulk", json={"jobs": [{"type": "sleep", "payload": 0.2}] * 50}).raise_for_status()
    wait_for(lambda: sum(note.tenant == tenant for note in cluster.ledger()) == 50)

    order = [note.tenant == tenant for note in cluster.ledger()]
    during = order[order.index(True) : len(order) - order[::-1].index(True)]
    assert 0.35 < sum(during) / len(during) < 0.65


def test_jobs_that_wait_for_a_thread_hold_back_no_coroutine(tenant_cluster):
    cluster = tenant_cluster
    cluster.start(cluster.executor("--threads", 2))
    cluster.submit_many([{"type": "blocking", "payload": 600}] * 10)
    wait_for(lambda: len(cluster.ledger()) >= 2)

    cluster.submit_many([{"type": "noop"}] * 200)

    wait_until_completed(cluster, 200)
    assert sum(note.type == "blocking" for note in cluster.ledger()) == 2


def test_a_pause_and_a_rate_limit_hold_across_executors_for_jobs_already_in_kafka(new_cluster):
    cluster = new_cluster()
    cluster.start(cluster.planner(), cluster.dispatcher())
    ids = cluster.submit_many([{"type": "noop"}] * 60)
    wait_for(lambda: cluster.named("dispatcher")[0].metric("tickwheel_dispatched_total") == 60)

    cluster.api.post("/queues/default/pause").raise_for_status()
    cluster.api.put("/queues/default/config", json={"rate_limit": 20}).raise_for_status()
    cluster.start(*(cluster.executor("--queue", "default", "--queue", "other") for _ in range(2)))
    wait_until_partitions_are_shared(cluster, 2)
    witness = cluster.submit("noop", queue_name="other")
    cluster.wait(witness)
    assert cluster.ledger() == starts(cluster, witness)
    assert cluster.job(ids[0])["reason"] == "its queue is paused"

    resumed = time.time()
    cluster.api.post("/queues/default/resume").raise_for_status()
    wait_until_completed(cluster, 61)
    times = [note.at for note in cluster.ledger() if note.id != witness]
    # Counted from the resume, since a stall can make the first start late and so close to the rest.
    assert all(at - resumed >= (number - 9) / 20 for number, at in enumerate(times))


def test_handlers_that_time_out_in_the_middle_of_redis_calls_mix_up_no_other_job(tenant_cluster):
    cluster = tenant_cluster
    (cluster.directory / "steps_app.py").write_text(STEPS_APP)
    cluster.start(cluster.executor("--concurrency", 400, app="steps_app:app"))
    doomed = {"type": "endless-steps", "timeout_seconds": 0.1, "max_retries": 0}
    swallower = cluster.submit(**doomed | {"type": "swallows-a-cancel"})
    ids = cluster.submit_many({"payload": n, **(doomed if n % 6 else {"type": "one-step"})} for n in range(1200))

    wait_for(lambda: (stats := cluster.stats())["completed"] + stats["deadletter"] == 1201)

    assert cluster.job(swallower)["last_error"] == "timed out after 0.1 s"
    assert "was told to stop and has not" not in cluster.named("executor")[0].log
    for n, job in enumerate(map(cluster.job, ids)):
        assert (job["result"], job["last_error"]) == ((None, "timed out after 0.1 s") if n % 6 else (n, None))
