"""On default settings, the store follows its primary, and acknowledges nothing that a failover would undo."""

import asyncio
import signal
import time
from contextlib import suppress

import pytest

from loadtest.chaos.proxy import Proxy
from tests.harness import PATIENCE, wait_for
from tests.harness.steady import STEADY_REDIS_CLUSTER, steady_sentinel
from tickwheel.errors import SetupError, Unavailable
from tickwheel.internal.runtime.redis_watch import RedisWatch
from tickwheel.internal.store.redis import primary, replicas
from tickwheel_cli.local import RedisServer, free_port
from tickwheel_cli.local.redis_server import QUICK_REPLICATION

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(primary, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(primary, "_HURRIED_SECONDS", 0.05)


@pytest.fixture
def pair(tmp_path):
    with RedisServer(tmp_path / "first", options=QUICK_REPLICATION) as first:
        options = {"replicaof": f"127.0.0.1 {first.port}", **QUICK_REPLICATION}
        with RedisServer(tmp_path / "second", options=options) as second:
            wait_for(lambda: second.is_in_sync() and first.command("WAIT", 1, 1000))
            yield first, second
            first.kill()


async def eventually(call):
    deadline = time.monotonic() + PATIENCE
    while True:
        with suppress(Unavailable):
            return await call()
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)


def has_job(server, id):
    return any(server.command("HEXISTS", key, id) for key in server.command("SCAN", 0, "COUNT", 999, "TYPE", "hash")[1])


async def open_bench(new_bench, url):
    bench = await eventually(lambda: new_bench(redis_url=url, shards=1))
    await eventually(lambda: bench.submit(idempotency_key="first"))
    return bench


async def test_a_redis_without_replicas_is_never_asked_to_wait(new_bench, own_redis):
    bench = await open_bench(new_bench, own_redis.url)
    assert "cmdstat_wait" not in own_redis.command("INFO", "commandstats")
    assert RedisWatch(bench.store.shards).warnings() == []


async def test_a_lost_replica_is_awaited_then_done_without_and_then_awaited_again(new_bench, pair, monkeypatch):
    monkeypatch.setattr(replicas, "UNMARKED_SECONDS", 3600)
    first, second = pair
    bench = await open_bench(new_bench, first.url)
    watch, [running] = RedisWatch(bench.store.shards), await eventually(bench.start)
    monkeypatch.setattr(primary, "REPLICA_WAIT_MS", 200)

    second.kill()
    with pytest.raises(Unavailable, match="replica"):
        await bench.submit()
    with pytest.raises(Unavailable, match="replica"):
        await new_bench(redis_url=first.url)  # it has never seen the replica
    assert not await bench.renew(running)

    monkeypatch.setattr(replicas, "UNMARKED_SECONDS", 0)
    await eventually(bench.submit)
    assert "no replica in sync" in watch.warnings()[0]
    gauges = {gauge.name: gauge.samples[0].value for gauge in await watch.read_gauges()}
    assert (gauges["tickwheel_redis_replica_missing"], gauges["tickwheel_redis_replicas"]) == (1, 0)

    monkeypatch.setattr(replicas, "UNMARKED_SECONDS", 3600)
    second.start()
    await asyncio.to_thread(wait_for, lambda: not watch.warnings())
    second.child.signal(signal.SIGSTOP)
    with pytest.raises(Unavailable, match="replica"):
        await bench.submit()
    second.kill()


@pytest.mark.parametrize("old_primary", ["follows", "still takes writes"])
async def test_an_address_that_is_repointed_is_followed(new_bench, pair, monkeypatch, old_primary):
    monkeypatch.setattr(replicas, "UNMARKED_SECONDS", 0.3)
    first, second = pair
    with Proxy(first.port) as address:
        bench = await open_bench(new_bench, f"redis://{address.address}")
        await asyncio.gather(*(bench.counts() for _ in range(20)))  # these connections stay with the first server

        address.target_port = second.port
        if old_primary == "follows":
            first.command("FAILOVER")
        else:
            second.command("REPLICAOF", "NO", "ONE")
        wait_for(lambda: second.info()["role"] == "master")
        id = await eventually(bench.submit)

    assert has_job(second, id)


async def test_under_sentinel_only_the_named_primary_goes_on_alone(new_bench, tmp_path, monkeypatch):
    monkeypatch.setattr(replicas, "UNMARKED_SECONDS", 0)
    with steady_sentinel(tmp_path) as redis:
        old, new = redis.servers
        bench = await open_bench(new_bench, redis.url)
        monkeypatch.setattr(primary, "REPLICA_WAIT_MS", 200)
        # Replication stops, while the sentinels still reach both servers.
        new.command("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
        old.command("CLIENT", "KILL", "TYPE", "replica")
        for _ in range(10):
            with pytest.raises(Unavailable, match="replica"):
                await bench.submit(idempotency_key="second")
            await asyncio.sleep(0.02)

        # The old primary stays up through this failover, and never learns of it.
        for command in ("REPLICAOF", "SLAVEOF"):
            old.command("ACL", "SETUSER", "default", f"-{command}")
        redis.sentinels[0].command("SENTINEL", "FAILOVER", redis.service)
        id = await eventually(lambda: bench.submit(idempotency_key="second"))

        assert old.info()["role"] == "master"
        assert has_job(new, id)
        assert (await bench.counts()).scheduled == 2
        redis.kill()


async def test_a_cluster_that_comes_back_elsewhere_is_found_through_its_seed(new_bench, tmp_path):
    def start_node():
        options = {"cluster-enabled": "yes", "cluster-port": str(free_port()), **STEADY_REDIS_CLUSTER}
        return RedisServer(tmp_path, port=free_port(), options=options)

    with start_node() as first, Proxy(first.port) as seed:
        first.command("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
        bench = await open_bench(new_bench, f"redis+cluster://{seed.address}")
        first.stop()
        with start_node() as second:
            seed.target_port = second.port
            await eventually(lambda: bench.submit(idempotency_key="second"))
            assert (await bench.counts()).scheduled == 2


async def test_a_cluster_url_for_a_single_server_is_refused_by_name(new_bench, redis_server):
    with pytest.raises(SetupError, match="not a Cluster"):
        await new_bench(redis_url=f"redis+cluster://{redis_server.address}")
