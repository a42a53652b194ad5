"""Waiting HTTP workers are woken, not polled."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.harness import PATIENCE
from tests.harness.bench import LEASE_MS, TENANT
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.store.ids import new_lease_id, shard_of
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel_planner import long_poll


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
async def planner(bench):
    """`looks` has the queues that each look at Redis asked about."""
    stopping, attempts, looks = asyncio.Event(), bench.store.attempts, []
    polls, read_heads = long_poll.LongPoll(bench.store, stopping), attempts.read_heads

    async def look(queue_ids, **options):
        found = await read_heads(queue_ids, **options)
        looks.append(queue_ids)
        return found

    async def wait(queue="default", has_left=False, seconds=PATIENCE):
        async def answer():
            return has_left

        queue_id, claimer = queue_id_of(TENANT, queue), Claimer("worker", LEASE_MS)
        return [job.id for job in await polls.claim(queue_id, claimer, new_lease_id(), 1, seconds, answer)]

    attempts.read_heads, waking = look, asyncio.create_task(polls.wake_waiters())
    yield SimpleNamespace(
        wait=lambda *args, **options: asyncio.create_task(wait(*args, **options)),
        looks=looks,
        stopping=stopping,
        polls=polls,
    )
    stopping.set()
    await waking


@pytest.fixture
def only_hints(planner, bench):
    """Turns the checks off. Returns what waits until hints are heard."""

    async def listening():
        async with asyncio.timeout(PATIENCE):
            while not (await bench.store.shards.redis.pubsub_numsub(f"{bench.store.settings.namespace}:claim"))[0][1]:
                await asyncio.sleep(0.005)

    planner.polls._check = lambda _: asyncio.sleep(0)
    return listening


async def test_a_hint_wakes_only_the_workers_of_its_queue(planner, bench, only_hints):
    gone, *workers = [planner.wait(has_left=True), planner.wait(), planner.wait()]
    idle = [planner.wait(f"idle-{number}") for number in range(20)]
    await until(lambda: len(planner.looks) == 23)
    await only_hints()

    ids = [await bench.submit(), await bench.submit()]
    await bench.dispatch()

    assert sorted(await asyncio.gather(*workers)) == [[id] for id in ids]
    assert all(look == ["default/default"] for look in planner.looks[23:])
    planner.stopping.set()
    assert await asyncio.gather(gone, *idle) == [[]] * 21


async def test_resuming_a_queue_wakes_its_workers(planner, bench, only_hints):
    await bench.store.queues.configure("default/default", {"paused_ms": 1})
    id = await bench.submit()
    await bench.dispatch()
    worker = planner.wait()
    await only_hints()

    await bench.store.queues.configure("default/default", {"paused_ms": None})

    assert await worker == [id]


async def test_a_job_that_was_pending_early_is_claimed_at_its_time_with_no_further_hint(planner, bench, only_hints):
    id = await bench.submit(delay=0.05)
    assert await bench.dispatch()
    worker = planner.wait()
    await until(lambda: planner.looks)
    assert not worker.done()

    bench.clock.advance(0.05)

    assert await worker == [id]


async def test_one_check_of_all_queues_finds_a_job_whose_hint_was_lost(planner, bench):
    planner.polls._on_hint = lambda _: None
    workers = [planner.wait(f"queue-{number}") for number in range(120)]
    await until(lambda: any(len(look) == 120 for look in planner.looks))

    id = await bench.submit(queue_name="queue-119")
    await bench.dispatch()

    assert await workers[119] == [id]
    planner.stopping.set()
    assert await asyncio.gather(*workers[:119]) == [[]] * 119


async def test_a_worker_that_asks_again_costs_no_look_and_misses_no_job(planner, bench, only_hints, monkeypatch):
    monkeypatch.setattr(long_poll, "_KEEP_LINE_SECONDS", PATIENCE)
    assert [await planner.wait(seconds=0.01) for _ in range(3)] == [[]] * 3
    assert len(planner.looks) == 1
    await only_hints()

    id = await bench.submit()
    await bench.dispatch()

    assert await planner.wait() == [id]


async def test_a_shard_that_refuses_writes_holds_back_no_other_shards_jobs(planner, bench, monkeypatch):
    jobs = [{"type": "job", "key": f"k{number}", "priority": -number} for number in range(20)]
    ids = await bench.submit_many(jobs)
    await bench.dispatch()
    away = shard_of(ids[0])
    monkeypatch.setattr(bench.store.shards, "takes_writes", lambda shard: shard != away)

    assert await planner.wait(seconds=0) == [next(id for id in ids if shard_of(id) != away)]
