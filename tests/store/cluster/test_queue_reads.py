"""Every submit needs its queue's row, so those who ask at once share one read."""

import asyncio
from types import SimpleNamespace

import pytest

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.cluster import queues, ttl_cache

QUEUE_ID = "default/default"


async def test_a_stale_row_is_read_once_however_many_ask(new_bench, own_redis, monkeypatch):
    now = 0
    monkeypatch.setattr(ttl_cache, "time", SimpleNamespace(monotonic=lambda: now))
    store = (await new_bench(redis_url=own_redis.url)).store
    row = await store.queues.ensure(QUEUE_ID)
    own_redis.command("CONFIG", "RESETSTAT")

    for reads in (1, 2):
        now += 2
        assert await asyncio.gather(*(store.queues.ensure(QUEUE_ID) for _ in range(50))) == [row] * 50
        assert own_redis.command("INFO", "commandstats")["cmdstat_evalsha"]["calls"] == reads


async def test_one_who_gives_up_leaves_the_read_to_the_others(bench):
    first, second = (asyncio.create_task(bench.store.queues.ensure(QUEUE_ID)) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()

    assert await second == await bench.store.queues.get(QUEUE_ID)


async def test_a_refusal_reaches_all_who_asked_and_is_not_remembered(new_bench):
    store = (await new_bench(max_queues=1)).store
    await store.queues.ensure(QUEUE_ID)

    refusals = await asyncio.gather(*(store.queues.ensure("default/more") for _ in range(3)), return_exceptions=True)
    assert [isinstance(refusal, InvalidInput) for refusal in refusals] == [True] * 3

    await store.queues._table.update(QUEUE_ID, lambda _: None)
    assert await store.queues.ensure("default/more") == await store.queues.get("default/more")
    with pytest.raises(InvalidInput, match="TICKWHEEL_MAX_QUEUES"):
        await store.queues.ensure("default/most")


async def test_a_change_is_seen_at_once_by_whoever_made_it(new_bench, monkeypatch):
    monkeypatch.setattr(queues, "FRESH_SECONDS", 3600)
    store = (await new_bench()).store
    await store.queues.ensure(QUEUE_ID)

    await store.queues.configure(QUEUE_ID, {"max_retries": 7})

    assert (await store.queues.ensure(QUEUE_ID))["max_retries"] == 7


async def test_a_rate_limit_holds_though_the_row_remembered_is_older(new_bench, monkeypatch):
    monkeypatch.setattr(queues, "FRESH_SECONDS", 3600)
    executor = (await new_bench()).store
    planner = (await new_bench(namespace=executor.settings.namespace)).store
    await executor.queues.ensure(QUEUE_ID)

    await planner.queues.configure(QUEUE_ID, {"rate_limit": 1})

    taken, _ = await executor.queues.take_starts(QUEUE_ID, 100)
    assert taken == 1
