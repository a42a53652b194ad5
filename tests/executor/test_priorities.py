"""How an executor weighs the records that it holds against the jobs that are only in Redis."""

import asyncio

import pytest

from tests.executor.test_unreachable_shard import AWAY, THERE, Executor, until
from tickwheel_executor import direct_queues


@pytest.fixture
async def executor(bench, monkeypatch):
    # Hints, and the second look at a new queue, would hide a look that the rescuer fails to make.
    monkeypatch.setattr(direct_queues, "_SUBSCRIBING_SECONDS", 3600)
    made = Executor(bench, slots=1)
    made.is_away, made.direct._on_priority_hint = False, lambda _: None
    made.direct.add(made.backlog.queue, has_consumer=True)
    yield made
    await made.lifecycle.cancel_tasks()
    assert made.lifecycle.failure is None


async def deliver(executor):
    records = [sent.delivery for sent in await executor.bench.dispatch()]
    for offset, record in enumerate(records):
        record.offset, record.unsettled = offset, {offset}
    executor.backlog.add(records, executor.bench.clock.ms)
    executor.claims.fill_soon()


async def next_start(executor):
    count = len(executor.started)
    executor.started[-1].succeed()
    await until(lambda: len(executor.started) > count)
    return executor.started[-1].delivery.id


async def test_an_urgent_job_takes_the_next_slot_even_if_its_hint_is_lost(executor, bench):
    plain = await bench.submit_many([{"type": "job"}] * 3)
    await deliver(executor)
    await until(lambda: executor.started)
    urgent, low = await bench.submit(priority=1), await bench.submit(priority=-1)
    await deliver(executor)
    await executor.rescuer.run_once()
    await until(lambda: executor.direct.has_urgent_jobs("default/default", bench.clock.ms))

    assert [await next_start(executor) for _ in range(4)] == [urgent, *plain[1:], low]


async def test_void_records_are_dropped_in_bulk_however_few_slots_there_are(executor, bench):
    *cancelled, last = await bench.submit_many([{"type": "job"}] * 400)
    records, claims, claim = await bench.dispatch(), [], bench.store.attempts.claim_delivered
    await bench.store.jobs.cancel_many("default", cancelled, "tester")
    bench.store.attempts.claim_delivered = lambda *arguments: claims.append(arguments) or claim(*arguments)
    unsettled = set(range(400))
    for offset, sent in enumerate(records):
        sent.delivery.offset, sent.delivery.unsettled = offset, unsettled
    executor.backlog.add([sent.delivery for sent in records], bench.clock.ms)
    executor.claims.fill_soon()

    assert await executor.has_started(last)
    assert len(claims) == 2 and unsettled == set()


async def test_an_urgent_job_on_a_shard_that_is_away_holds_up_no_other_shard(executor, bench):
    await executor.receive(THERE)
    await until(lambda: executor.started)
    await bench.store.reordering.set_priority("default", await executor.submit(AWAY), 1, "tester")
    other = await executor.receive(THERE)
    await executor.rescuer.run_once()
    await until(lambda: executor.direct.has_urgent_jobs("default/default", bench.clock.ms))

    # A claim for another queue finds the shard away.
    sweep = bench.store.shards.sweep
    bench.store.shards.sweep = lambda script, _, **args: sweep(script, [THERE], **args)
    executor.lifecycle.spawn("claim", executor.unreachable.wait_for(AWAY, asyncio.Event().wait))
    await until(lambda: AWAY in executor.unreachable)
    await executor.rescuer.run_once()

    assert await next_start(executor) == other
