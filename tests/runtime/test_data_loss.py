"""Writes that Redis acknowledged and then lost are reported, and nothing else is."""

import asyncio
import json
import random
import shutil

import pytest
from prometheus_client import REGISTRY

from tests.cli.conftest import Terminal
from tests.harness import ADMIN_KEY, wait_for
from tests.harness.redis_values import read_values, write_values
from tickwheel import Unavailable
from tickwheel.internal.runtime.data_watch import DataWatch
from tickwheel.internal.store.backup import restore as restoring
from tickwheel.internal.store.backup.export import back_up
from tickwheel.internal.store.backup.file import Reader
from tickwheel_cli.local import RedisServer
from tickwheel_cli.local.redis_server import QUICK_REPLICATION


@pytest.fixture
async def bench(new_bench):
    return await new_bench(shards=1)


@pytest.fixture
async def other(new_bench, bench):
    """Another service of the same cluster."""
    other = await new_bench(shards=1, namespace=bench.store.settings.namespace)
    other.store.shards.writes.place = bench.store.shards.writes.place ^ 1
    return other


async def losses_found(bench):
    before = REGISTRY.get_sample_value("tickwheel_data_loss_total")
    await DataWatch(bench.store, "planner").run_once()
    return REGISTRY.get_sample_value("tickwheel_data_loss_total") - before


@pytest.mark.parametrize("writes_first", [False, True])
async def test_a_loss_is_reported_once_and_stands_until_it_is_cleared(bench, other, clock, caplog, writes_first):
    await bench.submit()
    copy = await read_values(bench.store)
    await bench.submit()
    await other.submit()
    assert await losses_found(bench) == 0

    await write_values(bench.store, copy)
    for _ in range(3 * writes_first):
        await bench.submit()
    assert [await losses_found(bench), await losses_found(bench)] == [1, 0]
    assert caplog.text.count("Redis has lost writes") == 1
    assert (await bench.store.data_loss.notice()).shards == [0]

    clock.advance(60)
    await bench.store.data_loss.clear("tester")
    assert await losses_found(other) == 1
    assert await bench.store.data_loss.notice() is None, "a service that looks late does not raise it again"
    assert [event.name for event in await bench.events()] == ["data_loss", "data_loss_cleared"]

    copy = await read_values(bench.store)
    await bench.submit()
    await write_values(bench.store, copy)
    assert await losses_found(bench) == 1 and await bench.store.data_loss.notice()


async def test_an_emptied_redis_is_reported_and_set_up_again(bench):
    await bench.submit()
    await write_values(bench.store, [])

    assert await losses_found(bench) == 1
    assert (await bench.store.format.status()).version == 2 and await bench.store.tenants.get("default")
    assert await bench.store.data_loss.notice()


async def test_later_writes_do_not_hide_a_loss(bench, other, monkeypatch):
    await bench.submit()
    copy = await read_values(bench.store)
    await bench.submit()
    await write_values(bench.store, copy)
    run_timed = bench.store.shards.run_timed

    async def lose_the_reply(*arguments):
        await run_timed(*arguments)
        raise Unavailable("no reply")

    with monkeypatch.context() as patch:
        patch.setattr(bench.store.shards, "run_timed", lose_the_reply)
        for offset in range(5):
            await other.submit()
            with pytest.raises(Unavailable):
                await bench.store.submission.intake_offset("partition", offset)

    assert await losses_found(bench) == 1


async def test_calls_and_replies_in_any_order_are_no_loss(bench, other, monkeypatch):
    chance, run_timed = random.Random(1), bench.store.shards.run_timed
    other.store.shards.writes.place = bench.store.shards.writes.place

    async def delayed(*arguments):
        await asyncio.sleep(chance.random() / 200)
        reply = await run_timed(*arguments)
        await asyncio.sleep(chance.random() / 200)
        return reply

    async def write(each):
        for offset in range(20):
            await each.store.submission.intake_offset("partition", offset)

    async def look():
        return [await losses_found(bench) for _ in range(20)]

    monkeypatch.setattr(bench.store.shards, "run_timed", delayed)
    found, *_ = await asyncio.gather(look(), *map(write, [bench] * 10 + [other]))

    assert not any(found) and await losses_found(bench) == await losses_found(other) == 0
    assert bench.store.shards.writes.known[0].writes >= 200


@pytest.mark.parametrize("wakes_midway", [False, True])
async def test_a_restore_is_no_loss(bench, other, clock, tmp_path, monkeypatch, wakes_midway):
    await back_up(bench.store.settings, tmp_path / "backup", clock)
    await bench.submit()
    delete_keys = restoring.delete_keys

    async def delete_and_wake(*arguments, **options):
        await delete_keys(*arguments, **options)
        await bench.store.submission.intake_offset("partition")
        assert await losses_found(bench) == 0

    if wakes_midway:
        monkeypatch.setattr(restoring, "delete_keys", delete_and_wake)
    with (tmp_path / "backup").open("rb") as file:
        await restoring.restore(other.store, Reader(file, "backup"), replace=True)
    assert await losses_found(bench) == 0

    copy = await read_values(bench.store)
    await bench.submit()
    await write_values(bench.store, copy)
    assert await losses_found(bench) == 1, "the watch goes on afterwards"


@pytest.mark.parametrize("waits", [0, 1])
async def test_a_failover_to_a_stale_replica_is_a_loss_only_of_what_was_acknowledged(new_bench, tmp_path, waits):
    with (
        RedisServer(tmp_path / "first", options=QUICK_REPLICATION) as first,
        RedisServer(tmp_path / "second", options=QUICK_REPLICATION) as second,
    ):

        def follow(replica, primary):
            replica.command("REPLICAOF", "127.0.0.1", primary.port)
            wait_for(lambda: replica.info().get("master_link_status") == "up")

        bench = await new_bench(redis_url=first.url, shards=1, redis_wait_replicas=0)
        follow(second, first)
        bench = await new_bench(
            redis_url=first.url, shards=1, namespace=bench.store.settings.namespace, redis_wait_replicas=waits
        )
        await bench.submit()
        second.command("REPLICAOF", "NO", "ONE")
        if waits:
            with pytest.raises(Unavailable):
                await bench.submit()
        else:
            await bench.submit()
        # The address comes to serve the stale copy, as it does after a failover.
        follow(first, second)
        first.command("REPLICAOF", "NO", "ONE")
        follow(second, first)

        assert await losses_found(bench) == 1 - waits


def test_services_that_restart_with_an_older_redis_learn_of_it_from_kafka(new_cluster, own_redis, tmp_path):
    cluster = new_cluster(redis_url=own_redis.url, shards=1, partitions=1)
    planner, dispatcher = cluster.start(cluster.planner(), cluster.dispatcher())
    cli, topic = Terminal(cluster.url, ADMIN_KEY, cluster.env), cluster.topic("checkpoints")
    later = {"type": "noop", "scheduled_at": "2200-01-01T00:00:00Z"}
    cluster.submit_many([later] * 100)
    own_redis.stop()
    shutil.copytree(own_redis.data_dir / "appendonlydir", tmp_path / "copy")
    own_redis.start()
    wait_for(lambda: cluster.api.post("/jobs/bulk", json={"jobs": [later] * 100}).json().get("succeeded"))
    submitted_ms = own_redis.command("TIME")[0] * 1000 + 1000

    def checkpoint_ms():
        return max((json.loads(each.value())["shards"][0][3] for each in cluster.records(topic)), default=0)

    wait_for(lambda: cluster.submit("noop") and checkpoint_ms() > submitted_ms)
    assert dispatcher.metric("tickwheel_data_loss_total") + planner.metric("tickwheel_data_loss_total") == 0

    planner.stop()
    dispatcher.stop()
    own_redis.stop()
    shutil.rmtree(own_redis.data_dir / "appendonlydir")
    shutil.copytree(tmp_path / "copy", own_redis.data_dir / "appendonlydir")
    own_redis.start()
    cluster.start(planner, dispatcher)

    wait_for(lambda: planner.metric("tickwheel_data_loss_shards") == 1)
    assert cluster.stats()["scheduled"] == 100
    assert dispatcher.metric("tickwheel_data_loss_total") == 1 and "Redis has lost writes" in dispatcher.log
    assert "Redis has lost acknowledged writes on 1 shard" in cli("status")
    assert "Redis has lost acknowledged writes on 1 shard" in cli("doctor", exits=1)
    wait_for(lambda: "data_loss" in {event["event"] for event in cluster.events()})

    assert "no service has found" in cli("doctor", "--clear-data-loss")
    assert planner.metric("tickwheel_data_loss_shards") == 0
    wait_for(lambda: "Redis has lost" not in cli("status"))
