"""A live job is never judged dead, and a dead one takes no neighbour with it."""

import signal

from tests.harness import PATIENCE, SHORT_LEASE, TIME_TO_START, wait_for
from tests.pipeline.helpers import (
    assert_each_ran_once_and_none_early,
    in_seconds,
    starts,
    wait_until_completed,
    wait_until_partitions_are_shared,
)

# A poll interval far shorter than the jobs, which a consumer that ran them would miss.
IMPATIENT_GROUP = {"max.poll.interval.ms": 6000, "session.timeout.ms": 6000, "heartbeat.interval.ms": 500}


def test_jobs_far_longer_than_the_lease_and_a_blocked_loop_run_once_with_no_rebalance(new_cluster):
    cluster = new_cluster()
    executor = cluster.executor("--lease-seconds", SHORT_LEASE, kafka_config=IMPATIENT_GROUP)
    _, dispatcher, _ = cluster.start(cluster.planner(), cluster.dispatcher(), executor)

    ids = [
        cluster.submit("sleep", 3 * SHORT_LEASE),
        cluster.submit("blocking", 3 * SHORT_LEASE),
        cluster.submit("block_loop", 2.5 * SHORT_LEASE, scheduled_at=in_seconds(1)),
    ]
    wait_until_completed(cluster, 3)

    assert_each_ran_once_and_none_early(cluster, ids)
    assert dispatcher.metric("tickwheel_leases_reclaimed_total") == 0
    assert "poll" not in executor.log.lower()


def test_executors_that_come_and_go_lose_no_lease_and_leave_no_partition_idle(new_cluster):
    cluster = new_cluster()
    executors = [cluster.executor() for _ in range(4)]
    _, dispatcher, *_ = cluster.start(cluster.planner(), cluster.dispatcher(), *executors)
    wait_until_partitions_are_shared(cluster, 4)
    ids = cluster.submit_many([{"type": "noop"}] * 10_000)
    wait_until_completed(cluster, len(ids))

    for executor in executors[:2]:
        ids += cluster.submit_many({"type": "noop", "scheduled_at": in_seconds(n / 200)} for n in range(1000))
        executor.stop()
        assert executor.returncode == 0
        cluster.start(executor)
    wait_until_completed(cluster, len(ids))

    assert_each_ran_once_and_none_early(cluster, ids)
    assert dispatcher.metric("tickwheel_leases_reclaimed_total") == 0
    wait_for(lambda: cluster.lag(cluster.topic()) == 0, what="every partition to be read to its end")


def test_an_executor_that_was_frozen_past_its_lease_stops_the_work_and_records_nothing(tenant_cluster):
    cluster = tenant_cluster
    [frozen] = cluster.start(cluster.executor("--lease-seconds", SHORT_LEASE))
    id = cluster.submit("hold", "go")
    wait_for(cluster.ledger)

    frozen.signal(signal.SIGSTOP)
    cluster.start(cluster.executor())
    wait_for(lambda: len(starts(cluster, id)) == 2)
    frozen.signal(signal.SIGCONT)

    assert [note.pid for note in wait_for(lambda: cluster.ledger("end"))] == [frozen.pid]
    wait_for(lambda: frozen.metric("tickwheel_attempts_total", outcome="lost"))
    (cluster.directory / "go").touch()
    cluster.wait(id, "completed")
    assert [each["status"] for each in cluster.api.get(f"/jobs/{id}/attempts").json()] == ["lease_lost", "completed"]


def test_a_job_that_kills_its_process_is_alone_in_being_dead_lettered(new_cluster):
    cluster = new_cluster(shards=1)
    cluster.start(cluster.planner(), cluster.dispatcher())
    good = [{"type": "sleep", "payload": 0.02, "max_lost_leases": 3}] * 50
    ids = cluster.submit_many([*good, {"type": "poison", "max_lost_leases": 3}, *good])
    executor = cluster.executor("--lease-seconds", 2, "--concurrency", 200)

    def supervise():
        executor.start()
        stats = cluster.stats()
        return stats["completed"] + stats["deadletter"] == len(ids)

    wait_for(supervise)

    [dead] = cluster.api.get("/jobs/dlq").json()
    assert (dead["id"], dead["retry_count"]) == (ids[50], 0)
    assert "lost its lease 4 times" in dead["reason"]
    assert any(cluster.job(id)["lost_leases"] for id in ids[:50]), "it never had neighbours, so this tested nothing"


def test_a_thread_that_ignores_its_timeout_keeps_its_key_until_its_executor_exits(tenant_cluster):
    cluster = tenant_cluster
    cluster.start(executor := cluster.executor(stuck_seconds=2))
    stuck = cluster.submit("stubborn", 600, key="k", timeout_seconds=TIME_TO_START, max_retries=0)
    waiter = cluster.submit("noop", key="k")

    assert executor.wait(PATIENCE) == 1
    assert f"job {stuck} (stubborn) was told to stop and has not" in executor.log
    assert (cluster.job(stuck)["last_error"], starts(cluster, waiter)) == (f"timed out after {TIME_TO_START} s", [])
    cluster.start(executor)
    cluster.wait(waiter, "completed")
