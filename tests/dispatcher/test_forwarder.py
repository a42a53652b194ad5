"""Sending due jobs to a Kafka that is partly away."""

import asyncio
from types import SimpleNamespace

from tickwheel.errors import Unavailable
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
