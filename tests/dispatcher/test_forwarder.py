"""Sending due jobs to a Kafka that is partly away."""

import asyncio
from types import SimpleNamespace

from tests.harness import PATIENCE
from tickwheel.errors import Unavailable
from tickwheel.internal.model.delivery import decode_record
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Complaints
from tickwheel_dispatcher import forwarder


async def test_batches_that_time_out_one_after_another_are_sent_again_once(new_bench, monkeypatch):
    monkeypatch.setattr(forwarder, "_RESEND_SECONDS", 0)
    bench, lifecycle, sends = await new_bench(shards=1), Lifecycle("dispatcher"), []

    async def send(_topic, _retention_ms, records, **_):
        sends.append((len(records), verdict := asyncio.get_running_loop().create_future()))
        await verdict

    async def turn():
        await asyncio.sleep(0)
        await shard.run_once()
        await asyncio.sleep(0)

    await bench.store.members.own("dispatcher", [0], "owner", 1000)
    ownership, producer = SimpleNamespace(id="owner", shards={0}), SimpleNamespace(send=send)
    shard = forwarder.Forwarder(0, bench.store, ownership, producer, lifecycle, Complaints("sending"), asyncio.Lock())
    for _ in range(3):
        await bench.submit()
        await turn()
    for _, verdict in sends.copy():
        verdict.set_exception(Unavailable("timed out"))
        await turn()
    await lifecycle.cancel_tasks()

    assert [records for records, _ in sends] == [1, 1, 1, 3]


async def test_a_topic_that_times_out_has_no_other_queues_records_sent_again(new_bench, monkeypatch):
    monkeypatch.setattr(forwarder, "_RESEND_SECONDS", 0)
    bench, lifecycle, topics = await new_bench(shards=1), Lifecycle("dispatcher"), []

    async def send(topic, *_, **__):
        topics.append(topic.rpartition(".")[2])
        if topic.endswith("leaderless"):
            raise Unavailable("timed out")

    await bench.store.members.own("dispatcher", [0], "owner", 1000)
    ownership, producer = SimpleNamespace(id="owner", shards={0}), SimpleNamespace(send=send)
    shard = forwarder.Forwarder(0, bench.store, ownership, producer, lifecycle, Complaints("sending"), asyncio.Lock())
    await bench.submit(queue_name="leaderless")
    await bench.submit()
    for _ in range(4):
        await shard.run_once()
    await lifecycle.cancel_tasks()

    assert sorted(topics) == ["default", "leaderless"]


async def test_small_jobs_pass_large_ones_whose_batch_is_confirmed_only_once_all_are_sent(new_bench):
    bench, lifecycle, sent, may_go = await new_bench(shards=1), Lifecycle("dispatcher"), [], asyncio.Event()

    async def send(_topic, _retention_ms, records, **_):
        if len(records[0][1]) > 1000:
            await may_go.wait()
        sent.extend(decode_record(value, 1).id for _, value in records)

    async def turn_until(condition):
        async with asyncio.timeout(PATIENCE):
            while not await condition():
                await shard.run_once()

    async def has_unsent():
        return bool((await bench.store.wheel.dispatch(0, "owner")).batch_ids)

    async def small_is_sent():
        return small in sent

    async def all_are_confirmed():
        return not await has_unsent()

    await bench.store.members.own("dispatcher", [0], "owner", 1000)
    ownership, producer = SimpleNamespace(id="owner", shards={0}), SimpleNamespace(send=send)
    shard = forwarder.Forwarder(0, bench.store, ownership, producer, lifecycle, Complaints("sending"), asyncio.Lock())
    large = await bench.submit_many([{"payload": "x" * 200_000}] * 40)
    await shard.run_once()
    small = await bench.submit()

    await turn_until(small_is_sent)
    assert sent == [small] and await has_unsent()
    may_go.set()
    await turn_until(all_are_confirmed)
    await lifecycle.cancel_tasks()
    assert sent == [small, *large]
