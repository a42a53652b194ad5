"""Data that each format left in Redis, in Kafka and in a backup file still runs. make_dump.py made it."""

import asyncio

import pytest

from tests.formats import scene
from tests.formats.dumps import Dump
from tests.harness import wait_for
from tests.harness.bench import Sent
from tests.store.machine.layout import read_shards
from tickwheel.internal.kafka.topics import JOBS_RETENTION_MS, Topics
from tickwheel.internal.model.delivery import decode_record
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.restore import restore
from tickwheel.internal.store.jobs.state import BLOCKED, PRIORITIZED, STATUS_NAMES, THROTTLED
from tickwheel.internal.store.search.terms import term


@pytest.fixture(params=[1, 2], ids="format-{}".format)
def dump(request):
    return Dump(request.param)


def test_the_services_run_what_is_in_redis_and_kafka(new_cluster, dump):
    cluster = new_cluster(**scene.SETTINGS, partitions=1)

    async def load():
        store, topics = Store(cluster.settings), Topics(cluster.settings)
        await dump.load_redis(store)
        await store.close()
        for topic, values in dump.kafka_records().items():
            await topics.ensure(cluster.topic(topic), JOBS_RETENTION_MS)
            cluster.produce(cluster.topic(topic), values)

    asyncio.run(load())
    executor = cluster.executor("--tenant", "*", "--queue", "default", "--queue", "held")
    cluster.start(cluster.planner(), cluster.dispatcher(), executor)

    expected = [*scene.WILL_RUN, "from the intake"]
    wait_for(lambda: len(cluster.ledger()) >= len(expected) + len(scene.WILL_OCCUR))
    with cluster.http(dump.api_key) as billing:
        wait_for(lambda: billing.get(f"/jobs/{dump.ids['billed']}").json()["status"] == "completed")
    for name, status in (scene.WILL_END | scene.HAVE_ENDED).items():
        if name != "billed":
            cluster.wait(dump.ids[name], status)
    wait_for(lambda: cluster.api.get("/schedules/damaged").status_code == 404)

    names = [note.payload for note in cluster.ledger() if not note.schedule]
    assert sorted(names) == sorted(expected)
    assert [name for name in names if name in scene.IN_ORDER] == scene.IN_ORDER
    occurrences = [(note.schedule, note.due - scene.SCENE_MS / 1000) for note in cluster.ledger() if note.schedule]
    assert sorted(occurrences) == scene.WILL_OCCUR
    assert {each["name"] for each in cluster.api.get("/schedules").json()} == {*scene.HISTORIES, "published"}
    assert cluster.submit("echo", key="paying", idempotency_key="invoice-1") == dump.ids["completed"]
    assert cluster.job(dump.ids["completed"])["result"] == "paid"

    def audited(name):
        return [each["event"] for each in cluster.api.get("/audit", params={"job_id": dump.ids[name]}).json()["events"]]

    assert audited("dead") == ["failed", "deadlettered"], "these were in Kafka"
    wait_for(lambda: audited("retrying")[:2] == ["failed", "retry_scheduled"], what="the events left in the outbox")


async def test_job_records_claim_their_jobs_unless_they_are_stale(new_bench, clock, dump):
    bench = await new_bench(**scene.SETTINGS)
    await dump.load_redis(bench.store)
    clock.ms = scene.SCENE_MS + 30_000
    statuses = {job.status for shard in await read_shards(bench.store) for job in shard.jobs.values()}
    lacking = set() if "urgent" in dump.ids else {BLOCKED, PRIORITIZED, THROTTLED}
    assert statuses == set(STATUS_NAMES) - lacking, "the dump has a job in every state"

    records = [
        Sent("default/default", decode_record(value, 2)) for value in dump.kafka_records()["jobs.default.default"]
    ]
    granted = [sent.delivery.body for sent in records if await bench.claim(sent) is None]

    assert sorted(body.get("schedule") or body["payload"] for body in granted) == ["in kafka", "ticks"]
    assert {sent.id for sent in await bench.dispatch()} == {dump.ids["unsent"], dump.ids["billed"]}


async def test_the_backup_restores_and_runs(new_bench, clock, dump):
    bench = await new_bench(**scene.SETTINGS)
    clock.ms = scene.SCENE_MS + 30_000
    with (dump.folder / "backup.jsonl").open("rb") as file:
        await restore(bench.store, Reader(file, "backup.jsonl"))

    await scene.assert_played_out(bench, dump.ids, await scene.play_out(bench))


@pytest.mark.parametrize("source", ["redis", "backup"])
async def test_priorities_rates_debounces_tags_and_workflows_of_format_2_still_work(new_bench, clock, source):
    bench, dump = await new_bench(**scene.SETTINGS), Dump(2)
    clock.ms = scene.SCENE_MS + 30_000
    if source == "redis":
        await dump.load_redis(bench.store)
    else:
        with (dump.folder / "backup.jsonl").open("rb") as file:
            await restore(bench.store, Reader(file, "backup.jsonl"))
    [workflow] = [each.id async for each in await bench.store.workflows.newest("default", ["running"], None)]
    assert [member.needs for member in await bench.store.workflows.members(workflow, [0, 1])] == [(), (0,)]
    ids = [dump.ids[name] for name in scene.NEW_IN_FORMAT_2]
    tagged = await bench.store.search_index.look_up("default", [term("tag", "customer:7")], None, True)
    assert [each.id async for each in tagged] == sorted(ids)
    assert await bench.submit("echo", queue_name="held", key="doc", overlap="debounce") == dump.ids["debounced"]

    await bench.store.queues.configure("default/held", {"paused_ms": None})
    for seconds, expected in ((0, ["processing", "processing", "scheduled", "processing"]), (2, ["processing"] * 4)):
        clock.advance(seconds)
        for _ in range(3):
            await bench.dispatch()
            await bench.take("held")
        assert await bench.statuses(*ids) == expected
