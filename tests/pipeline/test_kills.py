"""Services that die, freeze or are cut off in the middle of their work."""

import signal
import time
from collections import Counter, defaultdict

from loadtest.chaos.proxy import Proxy
from tests.harness import SHORT_LEASE, wait_for
from tests.pipeline.helpers import (
    assert_each_ran_once_and_none_early,
    in_seconds,
    shard_owners,
    wait_until_completed,
    wait_until_partitions_are_shared,
    wait_until_shards_are_shared,
)


def submit_over(cluster, seconds, count, type="noop", payload=None):
    return cluster.submit_many(
        {"type": type, "payload": payload, "scheduled_at": in_seconds(1 + seconds * n / count)} for n in range(count)
    )


def test_killing_a_dispatcher_and_an_executor_in_the_middle_loses_nothing(new_cluster):
    cluster = new_cluster()
    doomed = cluster.dispatcher(), cluster.executor("--lease-seconds", SHORT_LEASE)
    cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor(), *doomed)
    wait_until_shards_are_shared(cluster, "dispatcher", 2)
    wait_until_partitions_are_shared(cluster, 2)
    # These run until after the kill, so that it interrupts something however late it comes.
    ids = cluster.submit_many([{"type": "hold", "payload": "go"}] * 40)
    wait_for(lambda: len(cluster.ledger()) == 40)
    ids += submit_over(cluster, 5, 2000, "sleep", 0.2)

    wait_for(lambda: any(note.pid == doomed[1].pid and note.type == "sleep" for note in cluster.ledger()))
    wait_for(lambda: doomed[0].metric("tickwheel_dispatched_total") and doomed[1].metric("tickwheel_jobs_running") > 10)
    for service in doomed:
        service.kill()
    (cluster.directory / "go").touch()
    wait_until_completed(cluster, len(ids))

    notes = cluster.ledger()
    assert {note.id for note in cluster.ledger("end")} == set(ids)
    assert all(note.at >= note.due for note in notes)
    rerun = {note.id for note in notes if note.attempt > 1}
    assert rerun, "the kill interrupted nothing, so it tested nothing"
    assert all(cluster.job(id)["retry_count"] == 0 for id in rerun)
    assert set(Counter(note.id for note in notes if note.pid != doomed[1].pid).values()) == {1}


def test_a_dispatcher_whose_traffic_is_swallowed_is_not_ready_and_loses_its_shards(new_cluster, redis_server):
    cluster = new_cluster()
    with Proxy(redis_server.port) as proxy:
        cut_off = cluster.dispatcher(redis_url=f"redis://127.0.0.1:{proxy.port}")
        cluster.start(cluster.planner(), cut_off, cluster.dispatcher(), cluster.executor())
        wait_until_shards_are_shared(cluster, "dispatcher", 2)
        ids = submit_over(cluster, 3, 2000)
        wait_for(cluster.ledger)

        proxy.black_hole()
        wait_for(lambda: not cut_off.is_ready())
        wait_until_completed(cluster, len(ids))
        wait_for(lambda: not any(f"-{cut_off.pid}-" in owner for owner in shard_owners(cluster, "dispatcher") if owner))

        proxy.heal()
        cut_off.wait_until_ready()
    assert_each_ran_once_and_none_early(cluster, ids)


def test_every_occurrence_yields_one_job_while_planners_are_killed_and_owners_frozen(new_cluster):
    cluster = new_cluster()
    planners, dispatchers = (cluster.planner(), cluster.planner()), (cluster.dispatcher(), cluster.dispatcher())
    cluster.start(*planners, *dispatchers, cluster.executor("--concurrency", 500))
    wait_until_shards_are_shared(cluster, "planner", 2)
    # With the usual grace, a machine that fell a minute behind would rightly record some as missed.
    every_second = {"type": "noop", "cron_expression": "* * * * * *", "overlap": "allow", "misfire_grace_seconds": 3600}
    schedules = [{"name": f"s{n}", **every_second} for n in range(1000)]
    assert cluster.api.post("/schedules/bulk", json={"schedules": schedules}).json()["success_count"] == 1000
    first = int(time.time()) + 1

    for planner in (*planners, planners[0]):
        planned = planner.metric("tickwheel_schedules_planned_total")
        wait_for(lambda planner=planner, planned=planned: planner.metric("tickwheel_schedules_planned_total") > planned)
        planner.kill()
        cluster.start(planner)
    frozen = planners[1], dispatchers[1]
    for service in frozen:
        service.signal(signal.SIGSTOP)
    for role in ("planner", "dispatcher"):
        wait_until_shards_are_shared(cluster, role, 1)
    for service in frozen:
        service.signal(signal.SIGCONT)
    wait_until_shards_are_shared(cluster, "planner", 2)
    last = int(time.time()) + 1

    def runs_by_second():
        runs = defaultdict(list)
        for note in cluster.ledger():
            runs[note.due].append(note.schedule)
        return all(len(runs[second]) >= 1000 for second in range(first, last + 2)) and runs

    wait_until_completed(cluster, (last + 2 - first) * 1000)
    runs = wait_for(runs_by_second)
    for second in range(first, last + 1):
        assert sorted(runs[second]) == sorted(each["name"] for each in schedules)
