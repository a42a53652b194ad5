"""What the renewal of a shard's lease tells its owner, who polls an idle shard in no other way."""

import pytest

from tickwheel.errors import TickwheelError
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.ownership import LEASE_MS, Ownership
from tickwheel.internal.store.ids import shard_of, shard_prefix


async def owner_of_all(bench, role):
    """An owner, and a function that renews its leases and returns the shards said to have work."""
    woken = []
    ownership = Ownership(bench.store, role, on_gain=lambda _: None, on_work=woken.append)

    async def renew():
        woken.clear()
        await ownership.run_once()
        return woken

    await renew()
    return ownership, renew


async def test_a_dispatcher_learns_of_a_job_without_a_hint_until_kafka_has_it(bench, clock):
    ownership, renew = await owner_of_all(bench, "dispatcher")
    shard = shard_of(await bench.submit(key="k", delay=LEASE_MS / 1000 + 1))
    assert await renew() == []

    clock.advance(1)
    assert await renew() == [shard]

    clock.advance(ms=LEASE_MS)
    await renew()
    sent = await bench.store.wheel.dispatch(shard, ownership.id)
    assert await renew() == [shard]
    await bench.store.wheel.dispatch(shard, ownership.id, confirmed=sent.batch_ids)
    assert await renew() == []


async def test_a_planner_learns_of_a_schedule_without_a_hint(bench, clock):
    _, renew = await owner_of_all(bench, "planner")
    await bench.declare(every_seconds=86_400)
    await bench.plan()
    assert await renew() == []

    clock.advance(86_400)
    assert await renew() == [shard_of((await bench.schedule()).id)]


async def test_a_shard_whose_script_fails_holds_back_no_other(bench):
    store = bench.store
    await store.shards.redis.set(f"{shard_prefix(store.settings.namespace, 0, 2)}v2:owner:planner", "of the wrong type")

    with pytest.raises(TickwheelError, match="WRONGTYPE"):
        await store.members.own("planner", [0, 1], "heir", LEASE_MS)
    assert (await store.members.own("planner", [1], None, None))[1].owner == "heir"


def test_a_duty_that_meant_to_rest_long_is_unready_soon_after_it_starts_to_fail(monkeypatch):
    health, now = Health("dispatcher"), 0
    monkeypatch.setattr("tickwheel.internal.runtime.health.time.monotonic", lambda: now)
    health.progressed("shard 0", 60)
    health.failed("shard 0")
    assert health.is_ready()

    now = 3
    assert not health.is_ready()
