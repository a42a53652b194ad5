"""When the switch to format 2 happens, and what it survives."""

import pytest

from tests.formats import scene
from tests.formats.dumps import Dump
from tests.harness import new_namespace
from tests.harness.redis_values import comparable, read_data, read_values, write_values
from tests.harness.steady import STEADY_REDIS_CLUSTER
from tests.store.machine.layout import read_shards
from tickwheel import Conflict, Unavailable
from tickwheel.internal.model.workflow_spec import validate_workflow
from tickwheel.internal.runtime.data_watch import DataWatch
from tickwheel.internal.runtime.format_switch import SETTLING_SECONDS, FormatSwitch
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.ids import shard_prefix
from tickwheel_cli.doctor.data_checks import check_switch
from tickwheel_cli.local import RedisCluster
from tickwheel_dispatcher.indexer import Indexer
from tickwheel_planner.admission import Admission
from tickwheel_planner.job_search import JobFilter, JobSearch


async def announce_old(bench, role="executor", seconds=3600):
    await bench.store.shards.run("cluster/members", 0, group=role, id="old-1", info="{}", keep_ms=seconds * 1000)


async def formats(bench):
    return [header.format for header in (await bench.store.format.read_headers()).values()]


class Service:
    """A new service's look at the format, on the test's clock."""

    def __init__(self, bench):
        self._bench = bench
        self._switch = FormatSwitch(bench.store, lambda: bench.clock.ms / 1000)

    async def run_for(self, seconds):
        for _ in range(int(seconds)):
            self._bench.clock.advance(1)
            await self._switch.advance(await self._bench.store.format.read_headers())
        return await formats(self._bench)


async def test_an_empty_redis_starts_in_format_2(bench):
    assert await formats(bench) == [2, 2]
    assert await Table(bench.store.shards, "format").get("format") == {"version": 2, "shards": 2}
    await bench.store.format.require("priority")


@pytest.mark.parametrize("role", ["planner", "dispatcher", "executor"])
async def test_the_switch_waits_until_no_old_service_has_been_seen_for_a_while(old_bench, role):
    store, service = old_bench.store, Service(old_bench)
    await store.members.announce(role, "new-1", {}, 10**9)
    await announce_old(old_bench, role)
    assert await service.run_for(30) == [1, 1]
    assert not await store.format.switch(unless_old_members=True), "the script looks again, in case one has just come"
    with pytest.raises(Conflict, match=f"priority needs format 2, .*: {role} old-1$"):
        await store.format.require("priority")
    assert (await check_switch(store)).found.endswith(f"waits for {role} old-1")

    await store.members.withdraw(role, "old-1")
    assert await service.run_for(SETTLING_SECONDS - 1) == [1, 1]
    with pytest.raises(Conflict, match="about to switch"):
        await store.format.require("priority")
    assert await service.run_for(1) == [2, 2]
    await store.format.require("priority")
    assert list(await store.members.alive(role)) == ["new-1"]


async def test_old_services_get_time_to_come_back_after_an_outage_of_redis(old_bench, clock):
    service = Service(old_bench)
    await announce_old(old_bench, seconds=5)
    await service.run_for(1)
    clock.advance(60)
    assert await service.run_for(SETTLING_SECONDS) == [1, 1]
    assert await service.run_for(1) == [2, 2]


async def test_nothing_switches_during_the_last_releases_restore(old_bench):
    await Table(old_bench.store.shards, "format").update("format", lambda row: row | {"restoring": "token"})
    assert await Service(old_bench).run_for(30) == [1, 1]
    assert not await old_bench.store.format.switch()


async def test_the_switch_changes_no_data(old_bench):
    async def data():
        return comparable(
            row for row in await read_data(old_bench.store) if not row[0].endswith(("table:format", "unindexed"))
        )

    before = await data()
    assert await old_bench.store.format.switch()
    assert await data() == before

    names = {name: (await old_bench.schedule(name)).id for name in scene.HISTORIES}
    await old_bench.store.tenants.create("later", {}, "tester")
    await old_bench.declare("new", "later", every_seconds=60)
    assert len(set(names.values())) == len(names) and await old_bench.store.schedules.get("later", "new")


async def test_a_switch_that_was_cut_short_is_finished_by_any_service(old_bench, new_bench, monkeypatch):
    shards = old_bench.store.shards
    run_durably = shards.run_durably

    async def only_on_shard_0(script, shard, **args):
        if shard:
            raise Unavailable("the service died")
        return await run_durably(script, shard, **args)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(shards, "run_durably", only_on_shard_0)
        await old_bench.store.format.switch()
    assert await formats(old_bench) == [2, 1] and not await old_bench.store.format.has_switched()
    for id in Dump(1).ids.values():
        assert id == Dump(1).ids["billed"] or await old_bench.job(id), "each shard is read in its own format"

    assert await formats(await new_bench(**scene.SETTINGS, namespace=shards.settings.namespace)) == [2, 2]


@pytest.mark.parametrize("undone", [0, 1])
async def test_a_switch_that_a_failover_undid_is_made_again_at_once_and_is_no_loss(old_bench, undone):
    store, watch = old_bench.store, DataWatch(old_bench.store, "planner")
    prefix, before = shard_prefix(store.settings.namespace, undone, 2), await read_values(store)
    assert await store.format.switch()
    kept = [row for row in await read_values(store) if not row[0].startswith(prefix)]
    await write_values(store, kept + [row for row in before if row[0].startswith(prefix)])
    if undone == 0:
        await announce_old(old_bench)
    ids = await old_bench.submit_many([{"key": str(number)} for number in range(20)])
    assert await formats(old_bench) == [1 if shard == undone else 2 for shard in (0, 1)]
    assert not await store.format.has_switched()

    await watch.run_once()

    assert await formats(old_bench) == [2, 2] and await store.data_loss.notice() is None
    assert (await Table(store.shards, "format").get("format"))["version"] == 2
    assert set(await old_bench.statuses(*ids)) <= {"scheduled", "pending"}


async def test_a_redis_that_is_emptied_during_an_upgrade_stays_in_format_1(old_bench):
    await write_values(old_bench.store, [])
    await announce_old(old_bench)
    assert await Service(old_bench).run_for(30) == [1, 1]
    assert await Table(old_bench.store.shards, "format").get("format") == {"version": 1, "shards": 2}


@pytest.mark.heavy
async def test_a_cluster_switches_and_the_loss_of_one_primary_names_its_shards(new_bench, tmp_path):
    with RedisCluster(tmp_path, replicas=0, options=STEADY_REDIS_CLUSTER) as redis:
        namespace = new_namespace()
        for server in redis.servers:
            server.ask("HSET", f"{namespace}:{{0}}:table:format", "format", '{"version":1,"shards":6}')
        bench = await new_bench(redis_url=redis.url, namespace=namespace, shards=6)
        ids = await bench.submit_many([{"key": str(number)} for number in range(100)])
        assert await formats(bench) == [1] * 6
        assert await Service(bench).run_for(SETTLING_SECONDS + 1) == [2] * 6
        assert {sent.id for sent in await bench.run_all()} == set(ids)

        held = {key.partition("}:")[0] + "}:" for key in redis.servers[0].command("KEYS", "*")}
        redis.servers[0].command("FLUSHALL")
        await DataWatch(bench.store, "planner").run_once()

        emptied = [shard for shard in range(6) if shard_prefix(namespace, shard, 6) in held]
        assert len(emptied) == 2 and (await bench.store.data_loss.notice()).shards == emptied
        assert await formats(bench) == [2] * 6
        redis.kill()


async def test_what_format_1_cannot_hold_is_refused_by_name(old_bench):
    await announce_old(old_bench)
    jobs = [{"priority": 1}, {"key": "k", "key_rate": 1}, {"key": "k", "overlap": "debounce"}, {"tags": ["a"]}]
    *refusals, tagged = await Admission(old_bench.store).prepare("default", jobs)
    assert [each.message.partition(" needs format 2")[0] for each in refusals] == ["priority", "key_rate", "debounce"]
    [accepted] = await old_bench.store.submission.submit([tagged])
    assert (await old_bench.store.jobs.get("default", accepted.id)).state.rules.tags is None
    with pytest.raises(Conflict, match="priority needs format 2"):
        await old_bench.declare("new", every_seconds=60, priority=1)
    with pytest.raises(Conflict, match="priority needs format 2"):
        await old_bench.store.reordering.set_priority("default", accepted.id, 1, "tester")
    store, workflow = old_bench.store, {"name": "flow", "jobs": [{"name": "a"}]}
    [child] = await Admission(store).prepare("default", [{"parent_job_id": accepted.id}])
    assert "parent_job_id needs format 2" in child.message
    for refused in (
        store.workflow_submission.prepare("default", validate_workflow(workflow)),
        old_bench.declare("new", every_seconds=60, workflow=workflow),
        store.dependencies.add("default", accepted.id, [accepted.id], None),
        store.waits.signal("default", accepted.id, "paid", b"true", "tester"),
        store.waits.look(accepted.id, "lease", "sleep", "nap", {"ms": 1}),
    ):
        with pytest.raises(Conflict, match="needs format 2"):
            await refused


async def test_jobs_of_format_1_are_found_before_during_and_after_their_indexing(old_bench):
    store, ids = old_bench.store, await old_bench.submit_many([{"tags": {"customer": 7}}] * 700 + [{"tags": ["a"]}])

    async def find():
        search = JobSearch(
            store, "default", JobFilter(["default/default"], ["scheduled"], tags=frozenset(["customer:7"]))
        )
        found = await search.matching([each.id async for each in await search.positions(None, False)])
        return sorted(found) == sorted(ids[:-1]), await search.look_up(None, False) is not None

    assert await find() == (True, False)
    await store.format.switch()
    indexer = Indexer(store, lambda: store.shards.all)
    await indexer.run_once()
    assert await find() == (True, False)
    while await indexer.run_once() < 0.006:
        pass
    assert await find() == (True, True)
    for shard in await read_shards(store):
        shard.check()
