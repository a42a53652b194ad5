"""Backing up and restoring, into the same number of shards and another."""

import asyncio
import csv
import gzip
import io
import stat
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.formats.scene import SCENE_MS, SETTINGS, VALUES, WILL_END, Scene, assert_played_out, play_out, tenant_of
from tests.harness import new_namespace
from tests.harness.bench import START_MS, TENANT, Bench
from tests.harness.steady import STEADY_REDIS_CLUSTER
from tests.store.machine.layout import read_shards
from tickwheel.errors import Conflict, InvalidInput, SetupError, Unavailable
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.export import back_up
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.restore import check_backup, restore
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel.internal.store.ids import created_ms, shard_of
from tickwheel.internal.store.redis.shards import Shards
from tickwheel_cli.local import RedisCluster, RedisServer
from tickwheel_cli.main import tickwheel

SAMPLE = (Path(__file__).parents[2] / "formats" / "format-1" / "backup.jsonl").read_bytes()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.jsonl"


@pytest.fixture
async def scene(new_bench):
    return await Scene(await new_bench(**SETTINGS)).set()


async def save(bench, file):
    return await back_up(bench.store.settings, file, bench.clock)


async def load(bench, file, **options):
    """Returns the new id of each that changed."""
    reader, settings = Reader(io.BytesIO(file.read_bytes()), file.name), bench.store.settings
    changed = {old: new for _, old, new in check_backup(reader, settings.namespace, settings.shards)}
    await restore(bench.store, reader, **options)
    return changed


def idempotency_keys(ran):
    """As handlers see them, for the jobs that existed at the backup."""
    return {each.idempotency_key or each.id for each in ran if created_ms(each.id) < SCENE_MS + 60_000}


def before_each(monkeypatch, script, action):
    run = Shards.run_timed

    async def intercepted(shards, name, *arguments):
        if name == script:
            await action()
        return await run(shards, name, *arguments)

    monkeypatch.setattr(Shards, "run_timed", intercepted)


@pytest.mark.parametrize("shards", [2, 1, 7])
async def test_a_restored_cluster_does_what_the_original_does(scene, new_bench, file, clock, shards):
    source, target = scene.bench, await new_bench(**SETTINGS | {"shards": shards})
    summary = await save(source, file)
    changed = await load(target, file)
    ids = {name: changed.get(id, id) for name, id in scene.ids.items()}

    assert bool(changed) == (shards != 2)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    [warning] = summary.warnings
    assert (await source.schedule("damaged")).id in warning
    for shard in await read_shards(target.store):
        shard.check()
    for name in WILL_END.keys() - {"stopping", "at most once", "running", "timed out"}:
        moved = {"id", "idempotency_key", "status", "reason"}
        old, new = await source.job(scene.ids[name], tenant_of(name)), await target.job(ids[name], tenant_of(name))
        assert new.model_dump(exclude=moved) == old.model_dump(exclude=moved)
    assert repr((await target.job(ids["retrying"])).tags) == repr({"values": VALUES})
    assert (await target.store.tenants.find_key(hash_key(scene.api_key)))["tenant"] == "billing"
    assert await target.store.tenants.all() == await source.store.tenants.all()
    assert await target.store.queues.of_tenant(None) == await source.store.queues.of_tenant(None)
    assert await target.store.submission.intake_offset("an-old-topic:3") == 41
    assert [each.spec.name for each in await target.store.schedules.of_owner(TENANT, "shop")] == ["ticks"]
    for name in ("ticks", "paused"):
        assert (await target.schedule(name)).plan == (await source.schedule(name)).plan
    assert await target.submit("echo", key="paying", idempotency_key="invoice-1") == scene.ids["completed"]
    assert await target.submit("echo", tenant="billing", idempotency_key="invoice-2") == ids["billed"]

    restored_at, ran = clock.ms, await play_out(target)
    await assert_played_out(target, ids, ran)
    clock.ms = restored_at
    assert idempotency_keys(ran) == idempotency_keys(await play_out(source))
    assert await target.store.jobs.act_on_dead_letters(TENANT, [ids["dead"]], "retry", "tester")
    assert [sent.id for sent in await target.run_all()] == [ids["dead"]]


async def test_a_retry_waits_for_its_time_with_its_key_and_its_steps(scene, new_bench, file, clock):
    await save(scene.bench, file)
    await load(target := await new_bench(**SETTINGS), file)
    id = scene.ids["retrying"]

    clock.advance(ms=59_999)
    assert not [sent for sent in await target.run_all() if sent.delivery.body.get("key") == "account"]
    clock.advance(ms=1)
    [sent] = await target.start()

    assert (sent.id, sent.delivery.attempt, sent.delivery.retry_count) == (id, 2, 1)
    assert await target.store.attempts.step(shard_of(id), id, sent.lease, "charge") == b'{"cents":700}'


async def test_records_that_kafka_still_holds_claim_nothing_after_a_restore(bench, file):
    await bench.submit()
    await save(bench, file)
    [old] = await bench.dispatch()

    await load(bench, file, replace=True)
    [new] = await bench.dispatch()

    assert [await bench.claim(old), await bench.claim(new)] == [0, None]


async def test_many_large_jobs_keep_their_order_and_no_script_takes_them_all(bench, new_bench, file, monkeypatch):
    jobs = [{"key": "k", "overlap": "ordered", "payload": "x" * 200_000 * (n < 50)} for n in range(1500)]
    ids, sizes, send = await bench.submit_many(jobs), [], Shards._send

    async def measured(shards, command, replicas):
        reply = await send(shards, command, replicas)
        sizes.extend([len(command[4]), len(reply)])
        return reply

    monkeypatch.setattr(Shards, "_send", measured)
    await save(bench, file)
    changed = await load(target := await new_bench(shards=5), file)

    assert 4_000_000 < max(sizes) < 5_000_000
    assert (await target.store.keys.read(TENANT, "k", 2000)).waiters == [changed.get(id, id) for id in ids]


async def test_an_interrupted_restore_lets_no_service_start_and_can_be_run_again(scene, new_bench, file, monkeypatch):
    await save(scene.bench, file)
    target, writes = await new_bench(**SETTINGS), iter(range(2))

    async def fail_the_second():
        if next(writes):
            raise Unavailable("Redis went away")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        before_each(patch, "backup/restore", fail_the_second)
        await load(target, file)
    with pytest.raises(SetupError, match="half restored"):
        await target.store.open()
    with pytest.raises(SetupError, match="half restored"):
        await save(target, file)

    await load(target, file)
    await target.store.open()
    await assert_played_out(target, scene.ids, await play_out(target))


async def test_data_is_replaced_only_when_asked_and_never_under_running_services(bench, new_bench, file):
    kept = await bench.submit()
    await save(bench, file)
    target, neighbour = await new_bench(), await bench.counts()
    await target.submit_many([{}] * 3)

    with pytest.raises(Conflict, match="already holds data"):
        await load(target, file)
    await target.store.members.announce("executor", "e", {}, 5000)
    with pytest.raises(Conflict, match=r"services are running .*\(executor\)"):
        await load(target, file, replace=True)
    assert (await target.counts()).unfinished == 3

    await target.store.members.withdraw("executor", "e")
    await load(target, file, replace=True)
    assert [sent.id for sent in await target.run_all()] == [kept]
    assert await bench.counts() == neighbour


@pytest.mark.parametrize("meanwhile", ["runs", "is edited"])
async def test_a_schedule_that_changes_during_the_backup_has_each_occurrence_once(
    new_bench, file, clock, monkeypatch, meanwhile
):
    source, target = await new_bench(shards=1), await new_bench(shards=1)
    await source.declare(every_seconds=1, overlap="allow", misfire="all")
    await source.run_for(3)
    await source.submit(delay=9000)
    await source.store.members.announce("planner", "p", {}, 5000)

    async def carry_on():
        await (source.run_for(15) if meanwhile == "runs" else source.declare(every_seconds=1000))

    before_each(monkeypatch, "backup/export_jobs", carry_on)
    assert "services are running" in (await save(source, file)).warnings[0]
    await load(target, file)
    clock.ms = START_MS + 18_000

    ran = await target.run_for(12)
    assert sorted((sent.delivery.scheduled_ms - START_MS) / 1000 for sent in ran) == list(range(4, 31))


async def test_a_key_that_changes_hands_during_the_backup_still_excludes(new_bench, file, monkeypatch):
    source, target = await new_bench(shards=1), await new_bench(shards=1)
    await source.declare(every_seconds=1, key="k", overlap="wait")
    await source.plan()
    source.clock.advance(1)
    [holder] = await source.start()
    await source.submit(key="k")

    async def hand_over():
        await source.finish(holder)
        await source.start()

    before_each(monkeypatch, "backup/export_jobs", hand_over)
    await save(source, file)
    await load(target, file)

    assert file.read_bytes().count(b'"turn":"holds"') == 2
    [first] = await target.start()
    await target.finish(first)
    assert len(await target.start()) == 1


async def test_a_backup_that_fails_leaves_the_earlier_one(bench, file, monkeypatch):
    await bench.submit()
    file.write_bytes(b"yesterday's")

    async def fail():
        raise Unavailable("Redis went away")

    with pytest.raises(SetupError, match="has nothing in the namespace 'mistyped'"):
        await back_up(replace(bench.store.settings, namespace="mistyped"), file)
    with pytest.raises(InvalidInput, match="No such file or directory"):
        await save(bench, file.with_name("missing") / "backup")
    before_each(monkeypatch, "backup/export_jobs", fail)
    with pytest.raises(Unavailable):
        await save(bench, file)
    await Table(bench.store.shards, "format").update("format", lambda row: row | {"version": 3})
    with pytest.raises(SetupError, match="has format 3"):
        await save(bench, file)

    assert [each.read_bytes() for each in file.parent.iterdir()] == [b"yesterday's"]


@pytest.mark.heavy
async def test_redis_cluster(new_bench, tmp_path, file, clock):
    with RedisCluster(tmp_path / "redis", replicas=0, options=STEADY_REDIS_CLUSTER) as redis:
        scene = await Scene(await new_bench(redis_url=redis.url, **SETTINGS)).set()
        await save(scene.bench, file)
        target = Bench(Store(replace(scene.store.settings, shards=6), clock), clock)
        changed = await load(target, file, replace=True)

        assert await target.submit("echo", key="paying", idempotency_key="invoice-1") == scene.ids["completed"]
        ids = {name: changed.get(id, id) for name, id in scene.ids.items()}
        await assert_played_out(target, ids, await play_out(target))
        await target.store.close()


@pytest.fixture
def command(redis_server):
    runner = CliRunner(env={"TICKWHEEL_REDIS_URL": redis_server.url, "TICKWHEEL_NAMESPACE": new_namespace()})

    def run(name, file, *flags, shards=2, exits=0):
        env = {"TICKWHEEL_SHARDS": str(shards)}
        result = runner.invoke(tickwheel, [name, str(file), *flags], env=env, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result.output

    return run


def test_the_commands_change_the_shard_count_and_list_the_new_ids(command, file):
    file.write_bytes(b"\xef\xbb\xbf" + SAMPLE.replace(b"\n", b"\r\n"))
    counts = "4 schedules, 17 unfinished jobs, 2 dead letters, 3 queues, 2 tenants and 1 API key"

    assert command("restore", file) == f"Restored {counts} as of 2026-01-05T00:00:22Z, into 2 shards.\n"
    assert command("backup", file, shards=8) == f"Saved {counts} from 2 shards to {file}.\n"
    assert "--replace" in command("restore", file, shards=8, exits=1)
    assert list(file.parent.iterdir()) == [file]
    assert f"changed: {file}.ids.csv" in command("restore", file, "--replace", shards=8)

    before = file.read_text()
    assert f"{counts} from 8 shards" in command("backup", file)
    rows = list(csv.DictReader(file.with_name("backup.jsonl.ids.csv").read_text().splitlines()))
    assert {row["kind"] for row in rows} == {"job", "schedule"}
    for row in rows:
        assert f'"id":"{row["old_id"]}"' in before and f'"id":"{row["new_id"]}"' in file.read_text()


LINES = SAMPLE.splitlines(keepends=True)
BAD_FILES = {
    "empty": (b"", "does not start as a Tickwheel backup"),
    "compressed": (gzip.compress(SAMPLE), "uncompressed"),
    "newer": (SAMPLE.replace(b'_backup":1', b'_backup":3'), "has backup format 3, and this release reads formats up"),
    "cut between lines": (b"".join(LINES[:-1]), "cut short"),
    "cut in a line": (SAMPLE[:-200], "cut short"),
    "a line missing": (b"".join(LINES[:3] + LINES[4:]), "checksum does not match"),
    "a value changed": (SAMPLE.replace(b'"cents":700', b'"cents":900'), "checksum does not match"),
    "garbled": (b"".join([*LINES[:3], b"\xff\x00\n", *LINES[3:]]), "line 4 is not JSON"),
    "a field spoilt": (SAMPLE.replace(b'"due_ms"', b'"due"'), "job.due_ms: Field required"),
    "two joined": (SAMPLE + SAMPLE, "comes after its end"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_before_anything_is_written(command, file, fault):
    content, message = BAD_FILES[fault]
    file.write_bytes(content)

    assert message in command("restore", file, "--replace", shards=8, exits=1)
    assert "has nothing in the namespace" in command("backup", file, exits=1)
    assert list(file.parent.iterdir()) == [file]


async def test_priorities_rates_debounces_and_tags_come_back_in_format_2(bench, new_bench, file):
    await bench.submit(tags=["kept"], delay=60)
    await save(bench, file)
    assert file.read_bytes().startswith(b'{"tickwheel_backup":1,')
    debounce = {"key": "doc", "overlap": "debounce", "delay": 30, "max_wait_seconds": 45}
    ids = [await bench.submit(priority=-4, tags={"a": 1}), await bench.submit(**debounce)]
    ids += await bench.submit_many([{"key": "api", "key_rate": 0.25, "overlap": "allow"}] * 3)
    await bench.dispatch()
    await save(bench, file)
    assert file.read_bytes().startswith(b'{"tickwheel_backup":2,')

    restored = await new_bench()
    await load(restored, file, replace=True)

    fields = {"priority", "tags", "key_rate", "overlap", "max_wait_seconds"}
    for id in ids:
        assert (await restored.job(id)).model_dump(include=fields) == (await bench.job(id)).model_dump(include=fields)
    assert await restored.submit(**debounce) == ids[1]
    assert [sent.id for sent in await restored.run_all()] == [ids[2]]
    for shard in await read_shards(restored.store):
        shard.check()


async def test_restore_starts_the_redis_of_an_up_that_is_not_running(bench, file, tmp_path):
    id = await bench.submit(delay=86_400)
    await save(bench, file)
    (folder := tmp_path / "data").mkdir()

    result = await asyncio.to_thread(CliRunner().invoke, tickwheel, ["restore", str(file), "--data-dir", str(folder)])

    assert "1 unfinished job" in result.stdout, result.output
    with RedisServer(folder / "redis") as redis:
        assert [key for key in redis.command("KEYS", "*:bodies") if redis.command("HEXISTS", key, id)]
