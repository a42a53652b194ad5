"""The gauges that describe the whole cluster."""

import httpx

from tests.harness import wait_for
from tickwheel.internal.store.cluster.shard_status import read_shard_statuses
from tickwheel_cli.local import RedisServer, free_port


def test_planners_and_dispatchers_report_each_others_absence(new_cluster):
    cluster = new_cluster()
    planner, dispatcher = cluster.start(cluster.planner(), cluster.dispatcher())
    queue_id = {"tenant": "default", "queue": "unserved"}
    cluster.submit_many([{"type": "noop", "queue_name": "unserved"}] * 3)

    wait_for(lambda: planner.metric("tickwheel_consumer_lag", **queue_id) == 3)
    for service in (planner, dispatcher):
        # A scrape leaves out the gauges that it could not read in time.
        wait_for(lambda service=service: service.metric("tickwheel_jobs", status="pending", **queue_id) == 3)
        wait_for(lambda service=service: service.metric("tickwheel_oldest_pending_age_seconds", **queue_id) > 0)
        wait_for(lambda service=service: service.metric("tickwheel_ready", role=service.name) == 1)

    dispatcher.stop()
    cluster.submit("noop")
    wait_for(lambda: planner.metric("tickwheel_shards_unowned", role="dispatcher") == 4)
    wait_for(lambda: planner.metric("tickwheel_dispatch_overdue_seconds") > 0)

    cluster.api.post("/schedules", json={"name": "often", "every_seconds": 1}).raise_for_status()
    planner.stop()
    cluster.start(dispatcher)
    wait_for(lambda: dispatcher.metric("tickwheel_shards_unowned", role="planner") == 4)
    wait_for(lambda: dispatcher.metric("tickwheel_planning_overdue_seconds") > 0)


def test_a_planner_says_which_server_is_away_and_repeats_no_old_number(new_cluster, tmp_path):
    with RedisServer(tmp_path) as redis:
        cluster = new_cluster(redis_url=redis.url, kafka_bootstrap=f"127.0.0.1:{free_port()}")
        [planner] = cluster.start(cluster.planner())
        cluster.submit("noop")
        [topic] = cluster.api.get("/cluster").json()["topics"]
        assert (topic["queue_name"], topic["partitions"], topic["lag"]) == ("default", None, None)
        wait_for(lambda: planner.metric("tickwheel_reachable", server="redis") == 1)

    def scrape():
        text = httpx.get(f"{planner.url}/metrics", trust_env=False, timeout=30).text
        return 'tickwheel_reachable{server="redis"} 0.0' in text and text

    text = wait_for(scrape)
    assert 'tickwheel_reachable{server="kafka"} 0.0' in text
    assert "tickwheel_shards_unowned" not in text


async def test_overdue_work_is_measured_by_the_stores_clock(new_bench, clock):
    bench = await new_bench(shards=1)
    await bench.declare(every_seconds=3600)
    await bench.plan()
    await bench.submit(delay=10)
    [look_ms] = (await bench.store.schedules.next_looks([0])).values()
    [statuses] = (await read_shard_statuses(bench.store.shards)).values()
    assert (statuses.planning_overdue_ms, statuses.dispatch_overdue_ms) == (0, 0)

    waited_ms = look_ms + 1500 - clock.ms
    clock.advance(ms=waited_ms)
    [statuses] = (await read_shard_statuses(bench.store.shards)).values()

    assert statuses.planning_overdue_ms == 1500
    assert statuses.dispatch_overdue_ms >= waited_ms - 10_000
