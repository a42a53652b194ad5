"""What features.py left in Redis, in the journal and in a backup still works."""

import io
from contextlib import closing

import pytest

from tests.formats import features
from tests.formats.dumps import Dump
from tests.formats.scene import SCENE_MS
from tests.harness.bench import TENANT
from tests.harness.logs import messages
from tests.journal.conftest import JournalBench
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.restore import restore
from tickwheel.internal.store.ids import shard_of
from tickwheel_planner.moved_dead_letters import read_jobs


@pytest.mark.parametrize("source", ["redis", "journal", "backup"])
async def test_waits_workflows_webhooks_and_moved_dead_letters_go_on(new_bench, kafka, clock, source):
    dump, clock.ms = Dump(features.NAME), SCENE_MS + 30_000
    store, ids = (await new_bench(kafka_bootstrap=kafka.bootstrap, **features.SETTINGS)).store, dump.ids
    bench = JournalBench(store, clock)
    with closing(bench.topic):
        if source == "backup":
            await restore(store, Reader(io.BytesIO(dump.read("backup.jsonl")), "backup.jsonl"))
        else:
            await dump.load_kafka(store.settings)
        if source == "redis":
            await dump.load_redis(store)
            assert await messages(bench, ids["waiting"]) == ["charged"]
            await bench.write()
        elif source == "journal":
            await bench.erase()
            assert (await bench.rebuild()).warnings == []

    if source != "backup":  # a backup leads to moved dead letters only in its own namespace
        dead = await read_jobs(store, TENANT, [ids["moved"], ids["dead"]])
        assert {id: job.is_moved for id, job in dead.items()} == {ids["moved"]: True, ids["dead"]: False}

    await bench.signal(id := ids["waiting"], "paid", 900)
    running = await bench.running()
    await bench.complete(running["b"], 4)
    assert await bench.results((await bench.running())["c"]) == {"a": 17, "b": 4}

    sent = running[id]
    assert await store.attempts.step(shard_of(id), id, sent.lease, "charge") == b"700"
    assert await bench.look(sent, "signal", "paid") == ("over", b"900")
    assert await bench.look(sent, "signal", "early") == ("over", b'"kept"')

    assert (await store.webhooks.get(TENANT, ids["webhook"])).items() >= features.HOOK.items()
    await bench.cancel(ids["hooked"])
    await store.deliveries.make_owed(shard_of(ids["hooked"]))
    await bench.dispatch()
    [delivery] = await bench.take(DELIVERY_QUEUE)
    assert delivery.delivery.body["payload"]["data"]["job_id"] == ids["hooked"]
