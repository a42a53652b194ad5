"""A key's next job goes straight to the executor that ended the last, if no other job wants the slot."""

import asyncio

import pytest

from tests.executor.test_unreachable_shard import Executor, until
from tests.harness import PATIENCE
from tickwheel.errors import Unavailable
from tickwheel_executor.handoffs import Handoffs


@pytest.fixture
async def executor(bench):
    made = Executor(bench)
    made.is_away = False
    made.running_jobs.finisher.finish_holders = Handoffs(made.running_jobs, made.claims.spare_slots).finish
    yield made
    await made.lifecycle.cancel_tasks()
    assert made.lifecycle.failure is None


async def start_line(executor, **options):
    """Return three jobs of one key, of which the first is running."""
    ids = await executor.bench.submit_many([{"type": "job", "key": "hot", "overlap": "ordered", **options}] * 3)
    await executor.deliver()
    assert await executor.has_started(ids[0])
    return ids


async def finish_first(executor):
    executor.started[0].succeed()
    await until(lambda: executor.started[0] not in executor.running_jobs.attempts)


async def test_a_line_runs_in_order_with_no_record_after_the_first(executor):
    ids = await start_line(executor)
    for count in (2, 3):
        executor.started[-1].succeed()
        assert await executor.has_started(*ids[:count])
        assert executor.running_jobs.slots.used == 1

    assert await executor.bench.statuses(*ids) == ["completed", "completed", "processing"]
    assert await executor.bench.dispatch() == []


async def test_a_job_that_was_waiting_for_the_slot_goes_first(executor):
    ids = await start_line(executor)
    other = await executor.receive(0)
    await finish_first(executor)

    assert await executor.has_started(ids[0], other)
    assert [sent.id for sent in await executor.bench.dispatch()] == [ids[1]]


async def test_a_slot_that_a_due_record_wants_is_not_spare_even_before_its_claim(executor):
    assert executor.claims.spare_slots() == 1
    await executor.receive(0)
    assert executor.claims.spare_slots() == 0


@pytest.mark.parametrize("cause", ["stopping", "once only", "paused", "rate limit"])
async def test_these_go_through_kafka(executor, cause):
    ids = await start_line(executor, **({"max_lost_leases": 0} if cause == "once only" else {}))
    if cause == "stopping":
        executor.lifecycle.stop("a test")
    elif cause != "once only":
        setting = {"paused_ms": executor.bench.clock.ms} if cause == "paused" else {"rate_limit": 1}
        await executor.store.queues.configure("default/default", setting)
    await finish_first(executor)

    assert (len(executor.started), executor.running_jobs.slots.used) == (1, 0)
    assert [sent.id for sent in await executor.bench.dispatch()] == [ids[1]]


async def test_a_rescuer_that_starts_to_wait_during_a_handoff_gets_the_next_free_slot(executor, monkeypatch):
    ids, run, waits = await start_line(executor), executor.store.shards.run_durably, []

    async def start_waiting(script, shard, /, **args):
        if args.get("most_handoffs"):
            waits.append(asyncio.create_task(executor.running_jobs.slots.wait_for_any(False, PATIENCE)))
        return await run(script, shard, **args)

    monkeypatch.setattr(executor.store.shards, "run_durably", start_waiting)
    await finish_first(executor)
    assert await executor.has_started(*ids[:2])
    executor.started[1].succeed()

    assert await waits[0] == 1


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_handoff_whose_reply_is_lost_is_given_back_at_no_cost(executor, monkeypatch, is_deleted):
    ids, run, failures = await start_line(executor), executor.store.shards.run_durably, [Unavailable("it is away")]

    async def lose_reply(script, shard, /, **args):
        reply = await run(script, shard, **args)
        if script == "jobs/finish" and failures:
            if is_deleted:
                executor.bench.clock.advance(30 * 86_400)
                await executor.bench.purge()
                assert (await executor.bench.counts()).completed == 0
            raise failures.pop()
        return reply

    monkeypatch.setattr(executor.store.shards, "run_durably", lose_reply)
    await finish_first(executor)

    assert (len(executor.started), executor.running_jobs.slots.used) == (1, 0)
    [sent] = await executor.bench.dispatch()
    assert (sent.id, sent.delivery.attempt, sent.delivery.retry_count) == (ids[1], 2, 0)
