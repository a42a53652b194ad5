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
