"""With TICKWHEEL_REDIS_WAIT_REPLICAS, nothing is acknowledged that a failover could undo."""

import signal

import pytest

from tests.harness import PATIENCE, wait_for
from tests.harness.steady import STEADY_REDIS_CLUSTER, steady_sentinel
from tickwheel.errors import Unavailable
from tickwheel.internal.store.cluster.tables import Action
from tickwheel.internal.store.redis import primary
from tickwheel_cli.local import RedisCluster

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with steady_sentinel(tmp_path_factory.mktemp("sentinel")) as running:
        yield running


@pytest.fixture
async def bench(new_bench, redis, monkeypatch):
    monkeypatch.setattr(primary, "REPLICA_WAIT_MS", PATIENCE * 1000)
    return await new_bench(redis_url=redis.url, redis_wait_replicas=1, shards=1)


@pytest.fixture
def refused_without_replica(redis, monkeypatch):
    async def check(call):
        [replica] = [server for server in redis.servers if server is not redis.primary()]
        replica.child.signal(signal.SIGSTOP)
        try:
            with monkeypatch.context() as patch:
                patch.setattr(primary, "REPLICA_WAIT_MS", 20)
                for _ in ("first try", "repeat, which may have nothing to write"):
                    with pytest.raises(Unavailable, match="0 replicas have the write"):
                        await call()
        finally:
            replica.child.signal(signal.SIGCONT)

    return check


async def test_a_submit_is_not_acknowledged_until_a_replica_has_it(bench, refused_without_replica):
    await bench.submit()
    await refused_without_replica(lambda: bench.submit(idempotency_key="once"))
    await bench.submit(idempotency_key="once")
    assert (await bench.counts()).scheduled == 2


async def test_each_step_of_a_jobs_life_waits_and_so_does_its_audit(bench, refused_without_replica):
    id, other = await bench.submit(max_retries=0), await bench.submit(delay=60)
    [sent] = await bench.dispatch()
    await refused_without_replica(lambda: bench.claim(sent, lease="first"))
    assert await bench.claim(sent, lease="first") is None
    await refused_without_replica(lambda: bench.fail(sent))
    await refused_without_replica(bench.events)
    await refused_without_replica(lambda: bench.store.jobs.act_on_dead_letters("default", [id], "retry", "tester"))
    await refused_without_replica(lambda: bench.cancel(other))


async def test_a_renewal_waits_for_no_replica(bench, redis):
    await bench.submit()
    [running] = await bench.start()
    waits = redis.primary().command("INFO", "commandstats")["cmdstat_wait"]["calls"]
    assert not await bench.renew(running)
    assert redis.primary().command("INFO", "commandstats")["cmdstat_wait"]["calls"] == waits


async def test_a_pause_waits_in_the_queues_row_and_on_the_shards(bench, refused_without_replica):
    queues, action = bench.store.queues, Action("queue_paused", {"tenant": "default"})
    row = await queues.ensure("default/default")
    await refused_without_replica(lambda: queues.configure("default/default", {"paused_ms": 1}, action))
    await refused_without_replica(lambda: queues.copy_mode("default/default", row))


async def test_a_change_that_is_found_made_already_waits_too(bench, refused_without_replica):
    id = (await bench.declare(every_seconds=60)).id
    await refused_without_replica(lambda: bench.store.schedules.get("default", id, durably=True))
    table, action = bench.store.queues._table, Action("queue_configured", {"tenant": "default"})
    await refused_without_replica(lambda: table.update("default/default", lambda row: row, action))


async def test_a_write_whose_slot_has_moved_waits_for_the_new_primarys_replica(new_bench, tmp_path, monkeypatch):
    with RedisCluster(tmp_path, options=STEADY_REDIS_CLUSTER) as redis:
        bench = await new_bench(redis_url=redis.url, redis_wait_replicas=1, shards=1)
        await bench.store.submission.intake_offset("partition")
        target, its_replica = redis.servers[0], redis.servers[3]
        slot = target.command("CLUSTER", "KEYSLOT", "{0}")
        target.command("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
        wait_for(lambda: f" {slot}\n" in redis.servers[2].command("CLUSTER", "NODES"))

        its_replica.child.signal(signal.SIGSTOP)
        monkeypatch.setattr(primary, "REPLICA_WAIT_MS", 200)
        with pytest.raises(Unavailable, match="0 replicas have the write"):
            await bench.store.submission.intake_offset("partition", 1)
        redis.kill()
