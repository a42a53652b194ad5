"""Data that format 1 left in Redis, in Kafka and in a backup file still runs. make_dump.py made it."""

import asyncio
import json
from collections import defaultdict
from pathlib import Path

from tests.formats import scene
from tests.harness import wait_for
from tests.harness.bench import Sent
from tests.harness.redis_values import write_value
from tests.store.machine.layout import read_shards
from tickwheel.internal.kafka.topics import JOBS_RETENTION_MS, Topics
from tickwheel.internal.model.delivery import decode_record
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.keyspace import delete_keys
from tickwheel.internal.store.backup.restore import restore
from tickwheel.internal.store.jobs.state import STATUS_NAMES

FOLDER = Path(__file__).with_name("format-1")
NAMES = json.loads((FOLDER / "names.json").read_text())
IDS = NAMES["ids"]


def as_bytes(value):
    return [as_bytes(each) for each in value] if isinstance(value, list) else value.encode("latin-1")


def rows(name):
    return map(json.loads, (FOLDER / name).read_text().splitlines())


def kafka_records():
    topics = defaultdict(list)
    for row in rows("kafka.jsonl"):
        topics[row["topic"]].append(as_bytes(row["value"]))
    return topics


async def load_redis(store):
    redis = store.shards.redis
    await delete_keys(store.shards, but=b"")
    for row in rows("redis.jsonl"):
        key = f"{store.settings.namespace}:{row['key']}"
        await write_value(redis, key, row["type"], as_bytes(row["value"]))
        if row["ttl_ms"] > 0:
            await redis.pexpire(key, row["ttl_ms"])


def test_the_services_run_what_is_in_redis_and_kafka(new_cluster):
    cluster = new_cluster(**scene.SETTINGS, partitions=1)

    async def load():
        store, topics = Store(cluster.settings), Topics(cluster.settings)
        await load_redis(store)
        await store.close()
        for topic, values in kafka_records().items():
            await topics.ensure(cluster.topic(topic), JOBS_RETENTION_MS)
            cluster.produce(cluster.topic(topic), values)

    asyncio.run(load())
    executor = cluster.executor("--tenant", "*", "--queue", "default", "--queue", "held")
    cluster.start(cluster.planner(), cluster.dispatcher(), executor)

    expected = [*scene.WILL_RUN, "from the intake"]
    wait_for(lambda: len(cluster.ledger()) >= len(expected) + len(scene.WILL_OCCUR))
    with cluster.http(NAMES["api_key"]) as billing:
        wait_for(lambda: billing.get(f"/jobs/{IDS['billed']}").json()["status"] == "completed")
    for name, status in (scene.WILL_END | scene.HAVE_ENDED).items():
        if name != "billed":
            cluster.wait(IDS[name], status)
    wait_for(lambda: cluster.api.get("/schedules/damaged").status_code == 404)

    names = [note.payload for note in cluster.ledger() if not note.schedule]
    assert sorted(names) == sorted(expected)
    assert [name for name in names if name in scene.IN_ORDER] == scene.IN_ORDER
    occurrences = [(note.schedule, note.due - scene.SCENE_MS / 1000) for note in cluster.ledger() if note.schedule]
    assert sorted(occurrences) == scene.WILL_OCCUR
    assert {each["name"] for each in cluster.api.get("/schedules").json()} == {*scene.HISTORIES, "published"}
    assert cluster.submit("echo", key="paying", idempotency_key="invoice-1") == IDS["completed"]
    assert cluster.job(IDS["completed"])["result"] == "paid"

    def audited(name):
        return [each["event"] for each in cluster.api.get("/audit", params={"job_id": IDS[name]}).json()["events"]]

    assert audited("dead") == ["failed", "deadlettered"], "these were in Kafka"
    wait_for(lambda: audited("retrying")[:2] == ["failed", "retry_scheduled"], what="the events left in the outbox")


async def test_job_records_claim_their_jobs_unless_they_are_stale(new_bench, clock):
    bench = await new_bench(**scene.SETTINGS)
    await load_redis(bench.store)
    clock.ms = scene.SCENE_MS + 30_000
    statuses = {job.status for shard in await read_shards(bench.store) for job in shard.jobs.values()}
    assert statuses == set(STATUS_NAMES), "the dump has a job in every state"

    records = [Sent("default/default", decode_record(value, 2)) for value in kafka_records()["jobs.default.default"]]
    granted = [sent.delivery.body for sent in records if await bench.claim(sent) is None]

    assert sorted(body.get("schedule") or body["payload"] for body in granted) == ["in kafka", "ticks"]
    assert {sent.id for sent in await bench.dispatch()} == {IDS["unsent"], IDS["billed"]}


async def test_the_backup_restores_and_runs(new_bench, clock):
    bench = await new_bench(**scene.SETTINGS)
    clock.ms = scene.SCENE_MS + 30_000
    with (FOLDER / "backup.jsonl").open("rb") as file:
        await restore(bench.store, Reader(file, "backup.jsonl"))

    await scene.assert_played_out(bench, IDS, await scene.play_out(bench))
