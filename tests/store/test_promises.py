"""The promises of docs/architecture.md about single jobs and schedules, each at its boundary."""

import pytest

from tests.harness.bench import LEASE_MS, TENANT
from tickwheel.errors import Conflict, LeaseLost
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.attempts import DROPPED
from tickwheel_planner.occurrences import decide


async def test_nothing_accepted_is_lost_when_a_dispatcher_dies_before_kafka_confirms(bench, clock):
    id = await bench.submit()
    shard, store = shard_of(id), bench.store
    await store.members.own("dispatcher", [shard], "doomed", 3000)
    assert (await store.wheel.dispatch(shard, "doomed")).ids == [id.encode()]

    clock.advance(ms=2999)
    assert (await store.members.own("dispatcher", [shard], "heir", 3000))[shard].owner == "doomed"
    clock.advance(ms=1)
    assert (await store.members.own("dispatcher", [shard], "heir", 3000))[shard].owner == "heir"

    again = await store.wheel.dispatch(shard, "heir")
    assert again.ids == [id.encode()]
    assert await store.wheel.dispatch(shard, "doomed", confirmed=again.batch_ids) is None
    assert (await store.wheel.dispatch(shard, "heir")).ids == [id.encode()]
    assert (await store.wheel.dispatch(shard, "heir", confirmed=again.batch_ids)).ids == []


async def test_nothing_accepted_is_lost_when_an_executor_dies(bench, clock):
    id = await bench.submit()
    await bench.start()

    clock.advance(ms=LEASE_MS - 1)
    assert await bench.reclaim() == 0
    clock.advance(ms=1)
    assert await bench.reclaim() == 1

    await bench.run_all()
    job = await bench.job(id)
    assert (job.status, job.attempt, job.retry_count, job.lost_leases) == ("completed", 2, 0, 1)


async def test_never_early(bench, clock):
    id = await bench.submit(delay=10, backoff={"kind": "fixed", "delay_seconds": 10})
    for _ in ("first attempt", "retry"):
        clock.advance(ms=9_849)
        assert await bench.dispatch() == []
        clock.advance(ms=1)
        [sent] = await bench.dispatch()

        clock.advance(ms=149)
        assert await bench.claim(sent) == 1
        assert await bench.take() == []
        assert await bench.statuses(id) == ["scheduled"]
        assert (await bench.counts())[:2] == (1, 0)

        clock.advance(ms=1)
        assert await bench.statuses(id) == ["pending"]
        assert await bench.claim(sent) is None
        await bench.fail(sent)


@pytest.mark.parametrize("fraction", [".0001", ".000001", ".000000001"])
async def test_never_early_by_rounding(bench, clock, fraction):
    await bench.submit(scheduled_at=f"2027-01-04T00:00:00{fraction}Z")
    assert await bench.start() == []
    clock.advance(ms=1)
    assert len(await bench.take()) == 1


async def test_done_is_done(bench, clock):
    id = await bench.submit()
    [sent] = await bench.run_all()

    assert await bench.claim(sent) == DROPPED
    assert await bench.claim(sent, lease=sent.lease) == DROPPED
    assert await bench.fail(sent) == "repeat"
    with pytest.raises(Conflict, match="already ended as completed"):
        await bench.cancel(id, force=True)
    assert await bench.store.jobs.act_on_dead_letters(TENANT, [id], "retry", "tester") == []
    clock.advance(3600)
    assert await bench.reclaim() == 0
    assert await bench.start() == await bench.take() == []
    assert [event.name for event in await bench.events()] == ["completed"]


async def test_one_owner(bench, clock):
    id = await bench.submit()
    [stalled] = await bench.start()
    assert await bench.claim(stalled, lease=stalled.lease) is None, "a repeat gets the same lease"
    assert await bench.claim(stalled, lease="another") == DROPPED

    clock.advance(ms=LEASE_MS)
    await bench.reclaim()
    [current] = await bench.start()

    assert await bench.claim(stalled, lease=stalled.lease) == DROPPED
    assert await bench.renew(stalled) == "lost"
    assert await bench.finish(stalled, outcomes.completed(b'"stale"')) == "lost"
    with pytest.raises(LeaseLost):
        await bench.store.attempts.step(shard_of(id), id, stalled.lease, "charge", b"1")
    assert await bench.finish(current, outcomes.completed(b'"fresh"')) is None
    assert (await bench.job(id)).result == "fresh"


async def test_keys_exclude(bench):
    ids = [await bench.submit(key="memory", key_limit=2, queue_name=f"queue-{n % 2}") for n in range(5)]

    first, second = await bench.start()
    assert [first.id, second.id] == ids[:2]
    assert await bench.take("queue-0") == await bench.take("queue-1") == []

    await bench.finish(second)
    assert [sent.id for sent in await bench.start()] == [ids[2]]


async def test_one_job_per_occurrence(bench, clock):
    shard = shard_of((await bench.declare(every_seconds=1, overlap="allow")).id)
    [as_read], now_ms, _ = await bench.store.schedules.unplanned(shard, 10)
    frozen_planners_decision = decide(as_read, now_ms, None, bench.store.settings)
    began = clock.ms

    ran = await bench.run_for(3)
    assert await bench.store.schedules.carry_out(shard, [frozen_planners_decision]) == 0
    ran += await bench.run_for(27)

    assert [sent.delivery.scheduled_ms - began for sent in ran] == list(range(1000, 30_001, 1000))
