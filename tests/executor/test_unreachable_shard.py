"""On a Redis Cluster, one shard can be out of reach while the others answer."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.harness import PATIENCE
from tickwheel.errors import Unavailable
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.store.ids import shard_for
from tickwheel_executor.backlog import Backlog
from tickwheel_executor.claims import Claims
from tickwheel_executor.direct_claims import DirectClaims
from tickwheel_executor.direct_queues import DirectQueues
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.rescuer import Rescuer
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.slots import Slots
from tickwheel_executor.unreachable_shards import UnreachableShards

AWAY, THERE = 0, 1


class Executor:
    """One slot, on the real store, behind which a shard's replies can be lost. Jobs run until the test ends them."""

    uses_thread = False

    def __init__(self, bench, slots=1):
        self.bench, self.store, self.lifecycle = bench, bench.store, Lifecycle("executor")
        self.started, self.lost_replies, self.is_away = [], 0, True
        self.running_jobs = RunningJobs(
            self.store, "e", LeaseTerms(600), {"job": self}, Slots(slots, None), self.lifecycle
        )
        consumers, self.unreachable = {}, UnreachableShards(self.running_jobs, self.lifecycle)
        direct_claims = DirectClaims(self.store, self.running_jobs, self.unreachable, self.lifecycle)
        self.direct = direct = DirectQueues(self.store, direct_claims, self.lifecycle)
        self.claims = Claims(self.store, self.running_jobs, consumers, direct, self.unreachable, self.lifecycle)
        self.rescuer = Rescuer(self.store, self.running_jobs, consumers, direct, self.unreachable, self.lifecycle)
        self.backlog = Backlog(queue := ServedQueue("default/default"), False, self.unreachable)
        consumers[queue.id] = SimpleNamespace(
            queue=queue,
            backlogs=[self.backlog],
            note_room=lambda: None,
            is_flowing=False,
            oldest_due_ms=self.backlog.oldest_due_ms,
        )
        self.running_jobs.slots.on_free = direct.on_due = self.claims.fill_soon
        self._run = self.store.shards.run_durably
        self.store.shards.run_durably, self.store.shards.is_cluster = self._run_and_lose_reply, True

    def start(self, attempt):
        self.started.append(attempt)

    async def receive(self, shard):
        id = await self.submit(shard)
        await self.deliver()
        return id

    async def deliver(self):
        [sent] = await self.bench.dispatch()
        sent.delivery.offset, sent.delivery.unsettled = 0, {0}
        self.backlog.add([sent.delivery], self.bench.clock.ms)
        self.claims.fill_soon()

    async def submit(self, shard):
        key = next(key for key in map(str, range(100)) if shard_for("default", key, 2) == shard)
        self.bench.clock.advance(ms=1)
        return await self.bench.submit(key=key, overlap="allow")

    async def has_started(self, *ids):
        await until(lambda: len(self.started) >= len(ids))
        return [attempt.delivery.id for attempt in self.started] == list(ids)

    async def _run_and_lose_reply(self, script, shard, /, **args):
        reply = await self._run(script, shard, **args)
        if self.is_away and shard == AWAY and script.startswith("jobs/claim_"):
            self.lost_replies += 1
            raise Unavailable("its primary is away")
        return reply


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture
async def executor(bench):
    yield (made := Executor(bench))
    await made.lifecycle.cancel_tasks()
    assert made.lifecycle.failure is None


async def test_a_claim_that_cannot_reach_its_shard_keeps_no_slot_and_is_not_forgotten(executor):
    stuck = await executor.receive(AWAY)
    await until(lambda: executor.lost_replies)
    other = await executor.receive(THERE)
    assert await executor.has_started(other)

    executor.started[0].succeed()
    executor.is_away = False
    assert await executor.has_started(other, stuck)
    assert executor.running_jobs.slots.used == 1


async def test_a_rescue_that_cannot_reach_its_shard_keeps_no_slot_and_is_not_forgotten(executor, clock):
    stuck, other = await executor.submit(AWAY), await executor.submit(THERE)
    await executor.bench.dispatch()
    clock.advance(2)
    await executor.bench.counts()  # any reply tells the store the test's time
    await asyncio.wait_for(executor.rescuer.run_once(), PATIENCE)
    assert executor.lost_replies and await executor.has_started(other)

    executor.started[0].succeed()
    executor.is_away = False
    assert await executor.has_started(other, stuck)
    assert executor.running_jobs.slots.used == 1


async def test_a_shard_that_comes_back_to_a_full_executor_starts_nothing_beyond_its_slots(executor):
    await executor.receive(AWAY)
    await until(lambda: executor.lost_replies)
    other = await executor.receive(THERE)
    assert await executor.has_started(other)

    executor.is_away = False
    await until(lambda: executor.backlog.size)
    assert await executor.has_started(other) and executor.running_jobs.slots.used == 1


async def test_a_shard_that_comes_back_to_a_stopping_executor_starts_nothing(executor):
    await executor.receive(AWAY)
    await until(lambda: AWAY in executor.unreachable)
    executor.lifecycle.stop("a test")

    executor.is_away = False
    await until(lambda: executor.backlog.size or executor.started)
    assert executor.started == []


async def test_on_one_server_a_rescue_keeps_its_slots_until_it_hears(executor, clock):
    executor.store.shards.is_cluster = False
    stuck = await executor.submit(AWAY)
    await executor.bench.dispatch()
    clock.advance(2)
    await executor.bench.counts()
    rescuing = executor.lifecycle.spawn("rescue", executor.rescuer.run_once())
    await until(lambda: executor.lost_replies > 1)
    assert executor.running_jobs.slots.used == 1

    executor.is_away = False
    await rescuing
    assert await executor.has_started(stuck)
