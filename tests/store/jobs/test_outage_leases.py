"""Which jobs get a short lease, and which lost leases are not their job's fault."""

import asyncio

import pytest

from tests.harness import PATIENCE
from tests.harness.bench import LEASE_MS
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.attempts import Claimer

FULL_MS, SHORT_MS = 75_000, 8_000
EXECUTOR = Claimer("executor-1", FULL_MS, None, SHORT_MS)


@pytest.mark.parametrize("is_renewed", [False, True])
@pytest.mark.parametrize(
    ("fields", "lease_ms"),
    [
        ({}, SHORT_MS),
        ({"key": "k", "overlap": "allow"}, SHORT_MS),
        ({"key": "k"}, FULL_MS),
        ({"key": "k", "overlap": "skip", "key_limit": 2}, FULL_MS),
        ({"max_lost_leases": 0}, FULL_MS),
    ],
)
async def test_only_a_job_that_can_safely_be_passed_on_gets_the_short_lease(bench, clock, fields, lease_ms, is_renewed):
    await bench.submit(**fields)
    [sent] = await bench.dispatch()
    await bench.claim(sent, EXECUTOR)
    if is_renewed:
        clock.advance(2)
        await bench.renew(sent, EXECUTOR)

    clock.advance(ms=lease_ms - 1)
    assert await bench.reclaim() == 0
    clock.advance(ms=1)
    assert await bench.reclaim() == 1


@pytest.mark.parametrize(("made", "edited"), [("skip", "allow"), ("allow", "skip"), ("allow", "allow")])
async def test_an_executor_knows_whether_an_occurrence_holds_its_key_even_after_an_edit(bench, clock, made, edited):
    await bench.declare(cron_expression="* * * * *", overlap=made)
    clock.advance(59)
    await bench.plan()
    clock.advance(1)
    await bench.dispatch()
    await bench.declare(cron_expression="* * * * *", overlap=edited, payload_template="new")

    [sent] = await bench.take()

    assert sent.delivery.body["payload"] == "new"
    assert sent.delivery.holds_key == ((await bench.job(sent.id)).overlap != "allow") == (made != "allow")


async def test_leases_that_end_in_outages_count_for_nothing_however_many(new_bench, clock):
    bench = await new_bench(shards=1)
    plain, keyed, once_only = await bench.submit_many([{}, {"key": "k"}, {"max_lost_leases": 0}])
    await bench.submit(key="k")
    for _ in range(8):
        assert {plain, keyed} <= {sent.id for sent in await bench.start()}
        await bench.reclaim(longest_gap_ms=20_000)
        clock.advance(600)
        await bench.reclaim(longest_gap_ms=20_000)
        clock.advance(ms=LEASE_MS // 3)
        assert await bench.reclaim(longest_gap_ms=20_000) >= 2

    assert [(await bench.job(id)).lost_leases for id in (plain, keyed)] == [0, 0]
    dead = await bench.job(once_only)
    assert (dead.status, dead.attempt) == ("deadletter", 1) and "outage" in dead.reason


async def test_a_lease_that_ends_after_an_outage_has_passed_does_count(bench, clock):
    await bench.submit()
    [sent] = await bench.start()
    clock.advance(600)
    await bench.reclaim(longest_gap_ms=100_000)
    await bench.renew(sent)

    clock.advance(ms=LEASE_MS)
    assert await bench.reclaim(longest_gap_ms=100_000) == 1
    assert (await bench.job(sent.id)).lost_leases == 1


async def test_a_brief_gap_puts_off_a_reclaim_only_as_briefly(bench, clock):
    await bench.submit()
    [sent] = await bench.dispatch()
    await bench.claim(sent, EXECUTOR)
    reclaimed = []
    for seconds in (2, 2, 2, 3, 2, 1):
        clock.advance(seconds)
        reclaimed.append(await bench.reclaim(longest_gap_ms=2000))
    assert reclaimed == [0, 0, 0, 0, 0, 1]


async def test_an_excuse_takes_back_one_lost_lease_once_and_ends_a_quarantine(bench, clock):
    id, lost = await bench.submit(), []
    for _ in range(2):
        lost += await bench.start()
        clock.advance(ms=LEASE_MS)
        await bench.reclaim()
    assert await bench.start() == []

    for _ in ("first try", "repeat after a lost reply"):
        await bench.store.attempts.excuse(shard_of(id), [lost[1].delivery])

    assert (await bench.job(id)).lost_leases == 1
    assert [sent.id for sent in await bench.run_all()] == [id]


async def test_a_search_finds_all_of_an_executors_jobs_and_no_others(new_bench):
    bench = await new_bench(shards=1)
    await bench.submit_many([{"queue_name": f"q{n // 1300}"} for n in range(2600)])
    expected = {}
    for queue in ("q0", "q1"):
        await bench.dispatch()
        await bench.take(queue, limit=200)
        while taken := await bench.take(queue, EXECUTOR, limit=1000):
            expected |= {sent.id: sent.lease for sent in taken}

    batches = [batch async for batch in bench.store.attempts.leased_to(0, EXECUTOR.worker)]

    assert len(expected) == 2200 and len(batches) > 2
    assert {id: lease for ids, leases in batches for id, lease in zip(ids, leases, strict=True)} == expected


async def test_a_forced_cancel_is_announced_only_to_the_jobs_own_executor(bench):
    id = await bench.submit()
    await bench.dispatch()
    await bench.take(claimer=EXECUTOR)
    namespace, channels = bench.store.settings.namespace, []
    async with bench.store.shards.redis.pubsub() as subscription:
        await subscription.psubscribe(f"{namespace}:stop*")
        await subscription.get_message(timeout=PATIENCE)
        await bench.cancel(id, force=True)
        await bench.store.shards.redis.publish(f"{namespace}:stop-of-test", "")
        async with asyncio.timeout(PATIENCE):
            while f"{namespace}:stop-of-test" not in channels:
                channels.append((await subscription.get_message(timeout=PATIENCE))["channel"].decode())

    assert channels[:-1] == [f"{namespace}:stop:{EXECUTOR.worker}"]


async def test_a_lease_that_runs_out_while_a_replica_is_awaited_is_not_counted(bench, clock, monkeypatch):
    id = await bench.submit()
    await bench.start()
    await bench.reclaim(longest_gap_ms=2000)

    with monkeypatch.context() as awaited:
        awaited.setattr(bench.store.shards.routes, "takes_writes", lambda _: False)
        for _ in range(LEASE_MS // 1000 + 5):
            clock.advance(1)
            assert await bench.reclaim(longest_gap_ms=2000) == 0
    while not await bench.reclaim(longest_gap_ms=2000):
        clock.advance(1)

    assert (await bench.job(id)).lost_leases == 0
