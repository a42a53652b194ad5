"""A second dump of format 2, with what the scene lacks: work in mid-flight, logs, webhooks and the topics they use.

`python -m tests.formats.features` writes it. Like the others, it is never made again once it is released.
"""

import asyncio
import gzip
import json
import tempfile
from contextlib import closing
from pathlib import Path

from tests.dispatcher.test_moved_dead_letters import Site
from tests.formats.make_dump import new_store, write_lines, write_store
from tests.formats.scene import SETTINGS as SCENE_SETTINGS
from tests.harness import Cluster
from tests.harness.bench import TENANT
from tests.harness.logs import Writer
from tests.journal.conftest import JournalBench
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.store.ids import shard_of
from tickwheel_cli.local import KafkaCluster, RedisServer

NAME = "2-features"
SETTINGS = SCENE_SETTINGS | {"partitions": 2, "max_dead_letters": 1, "webhook_hosts": "127.0.0.1"}
URL = "http://127.0.0.1:9/"
HOOK = {"name": "ops", "url": URL, "format": "json", "events": ["job.failed"], "secret": "told", "enabled": True}


async def set_features(bench, site):
    ids = dict(zip(("moved", "dead"), await site.kill(2, payload="no use"), strict=True))
    await site.move()

    ids["waiting"] = id = await bench.submit()
    [sent] = await bench.start()
    await bench.store.attempts.step(shard_of(id), id, sent.lease, "charge", b"700")
    await Writer(bench, sent).send("charged", progress=0.5)
    await bench.signal(id, "early", "kept")
    await bench.look(sent, "signal", "paid")
    await bench.suspend(sent, "signal:paid")

    ids["workflow"] = await bench.submit_workflow(
        {"name": "a"}, {"name": "b", "depends_on": "a", "key": "k"}, {"name": "c", "depends_on": ["a", "b"]}
    )
    await bench.complete((await bench.running())["a"], 17)

    ids["webhook"] = (await bench.store.webhooks.create(TENANT, HOOK, "tester"))["id"]
    ids["hooked"] = await bench.submit(delay=600, completion_webhook=URL, completion_webhook_secret="hushed")
    return ids


async def make_dump(cluster, folder):
    store, clock = await new_store(cluster.settings)
    bench = JournalBench(store, clock)
    await bench.turn_on()
    with closing(bench.topic), closing(ConfirmingProducer(store.settings)) as producer:
        ids = await set_features(bench, Site(bench, producer))
        await bench.write()
    await write_store(store, clock, folder)
    records = [
        {"topic": topic, "partition": each.partition(), "key": each.key(), "value": each.value()}
        for topic in ("dead", "journal")
        for each in cluster.records(cluster.topic(topic))
    ]
    write_lines(folder / "kafka.jsonl", records)
    (folder / "names.json").write_text(json.dumps({"api_key": None, "ids": ids}, indent=2) + "\n")
    await store.close()
    # The table that leads to moved dead letters is a megabyte of zeros.
    for path in list(folder.glob("*.jsonl")):
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        with RedisServer(scratch / "redis") as redis, KafkaCluster(scratch / "kafka") as kafka:
            cluster = Cluster(redis.url, kafka.bootstrap, scratch, namespace="tickwheel", **SETTINGS)
            asyncio.run(make_dump(cluster, Path(__file__).with_name(f"format-{NAME}")))
