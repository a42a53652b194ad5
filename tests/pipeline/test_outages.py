"""Servers that go away, and clocks that are wrong."""

import os
import signal

import pytest

from tests.harness import ADMIN_KEY, wait_for
from tests.pipeline.helpers import assert_each_ran_once_and_none_early, in_seconds, wait_until_completed
from tickwheel import Client
from tickwheel_cli.local import KafkaCluster, RedisServer

SKEW = """
import datetime, os, time_machine
time_machine.travel(datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=int(os.environ["SKEW"]))).start()
"""


def test_work_resumes_after_redis_restarts_three_times_and_forgets_its_scripts(new_cluster, tmp_path):
    with RedisServer(tmp_path, options={"appendfsync": "always"}) as redis:
        cluster = new_cluster(redis.url)
        services = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor())
        holder = cluster.submit("hold", "go", key="lock")
        cluster.wait(holder, "processing")
        ids = cluster.submit_many({"type": "noop", "scheduled_at": in_seconds(n / 400)} for n in range(2000))
        ids += [holder, cluster.submit("noop", key="lock")]

        for restart in range(3):
            ran = len(cluster.ledger())
            redis.kill()
            if restart == 0:
                # The key's holder finishes while Redis is gone.
                (cluster.directory / "go").touch()
                wait_for(lambda: cluster.ledger("end"))
            redis.start()
            wait_for(lambda ran=ran: len(cluster.ledger()) > min(ran, 2000))
        redis.command("SCRIPT", "FLUSH")

        wait_until_completed(cluster, len(ids))
        assert all(service.running for service in services)
        assert_each_ran_once_and_none_early(cluster, ids)


def test_a_burst_larger_than_the_producers_buffer_runs_while_the_broker_is_down(new_cluster, tmp_path):
    with KafkaCluster(tmp_path) as kafka:
        cluster = new_cluster(kafka_bootstrap=kafka.bootstrap, kafka_config={"queue.buffering.max.messages": 500})
        *_, executor = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor("--concurrency", 500))
        kafka.kill()

        ids = cluster.submit_many([{"type": "noop"}] * 3000)
        wait_until_completed(cluster, len(ids))
        assert executor.metric("tickwheel_claims_total", via="rescue") == len(ids)

        kafka.start()

        def comes_through_kafka():
            ids.append(cluster.submit("noop"))
            cluster.wait(ids[-1])
            return executor.metric("tickwheel_claims_total", via="kafka")

        wait_for(comes_through_kafka)
        assert_each_ran_once_and_none_early(cluster, ids)
        wait_for(lambda: {each["job_id"] for each in cluster.events()} >= set(ids), what="the audit log to catch up")

        with Client(cluster.url, ADMIN_KEY) as client:
            wait_for(lambda: not client.attention().problems)
            kafka.children[0].signal(signal.SIGSTOP)
            wait_for(lambda: "kafka_away" in [problem.kind for problem in client.attention().problems])
        kafka.kill()  # seconds quicker than a stop


@pytest.mark.parametrize("seconds", [600, -600])
def test_services_whose_clocks_are_ten_minutes_out_run_nothing_early_twice_or_never(new_cluster, seconds):
    cluster = new_cluster()
    (cluster.directory / "sitecustomize.py").write_text(SKEW)
    path = os.pathsep.join([str(cluster.directory), cluster.env["PYTHONPATH"]])
    one_way, other_way = ({"PYTHONPATH": path, "SKEW": str(skew)} for skew in (seconds, -seconds))
    cluster.start(cluster.planner(env=one_way), cluster.dispatcher(env=other_way), cluster.executor(env=one_way))
    services = wait_for(lambda: len(found := cluster.api.get("/cluster").json()["services"]) == 3 and found)
    skews = {each["role"]: round(each["clock_skew_ms"], -5) / 1000 for each in services}
    assert skews == {"planner": seconds, "dispatcher": -seconds, "executor": seconds}

    soon = cluster.submit_many({"type": "noop", "scheduled_at": in_seconds(1 + n / 50)} for n in range(50))
    cluster.submit("noop", scheduled_at=in_seconds(300))
    schedule = {"name": "tick", "type": "noop", "every_seconds": 1, "overlap": "allow"}
    cluster.api.post("/schedules", json=schedule).raise_for_status()
    for id in soon:
        cluster.wait(id, "completed")

    def each_tick_has_run_once():
        """Runs that fall behind may start in any order. A gap that never closes, or a repeat, fails the wait."""
        ticks = sorted(note.due for note in cluster.ledger() if note.schedule)
        return len(ticks) >= 3 and [round(tick - ticks[0]) for tick in ticks] == list(range(len(ticks)))

    wait_for(each_tick_has_run_once)
    assert sorted(note.id for note in cluster.ledger() if not note.schedule) == sorted(soon)
    jobs = cluster.api.get("/jobs", params={"status": "completed", "limit": 100}).json()
    assert all(job["started_at"].rstrip("Z") >= job["scheduled_at"].rstrip("Z") for job in jobs)
