"""Outcomes are gathered into few calls, but none waits that another job could be waiting for."""

import asyncio
from types import SimpleNamespace

import pytest

from tickwheel.internal.store.ids import shard_of
from tickwheel_executor import finisher as finisher_module
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.finisher import Finisher
from tickwheel_executor.served_queue import ServedQueue


@pytest.fixture
async def scene(new_bench, monkeypatch):
    monkeypatch.setattr(finisher_module, "_GATHER_SECONDS", 3600)
    bench, calls, tasks = await new_bench(shards=1), asyncio.Queue(), []
    lifecycle = SimpleNamespace(spawn=lambda _, work: tasks.append(asyncio.create_task(work)))
    finisher = Finisher(bench.store, lifecycle, lambda attempts: calls.put_nowait(len(attempts)))

    async def complete(count, **options):
        ids = await bench.submit_many([{"type": "job", **options}] * count)
        for sent in await bench.start():
            lease = SimpleNamespace(id=sent.lease, queue=ServedQueue(sent.queue_id))
            finisher.add(shard_of(sent.id), {Attempt(sent.delivery, lease, 0): True})
        return ids

    yield SimpleNamespace(bench=bench, complete=complete, next_call=lambda: asyncio.wait_for(calls.get(), 30))
    for task in tasks:
        task.cancel()


@pytest.mark.parametrize(("count", "options"), [(1, {"key": "wanted"}), (197, {})])
async def test_a_trickle_waits_for_a_key_to_free_or_for_enough_outcomes(scene, count, options):
    first = await scene.complete(1)
    assert await scene.next_call() == 1

    trickle = [id for _ in range(3) for id in await scene.complete(1)]
    assert await scene.bench.statuses(*first, *trickle) == ["completed"] + ["processing"] * 3

    await scene.complete(count, **options)
    assert await scene.next_call() == 3 + count
    assert await scene.bench.statuses(*trickle) == ["completed"] * 3
