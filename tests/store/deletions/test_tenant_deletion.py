import pytest

from tickwheel.errors import Conflict, NotFound, Unavailable
from tickwheel.internal.model.workflow_spec import validate_workflow
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel.internal.store.deletions.removal import Removal
from tickwheel.internal.store.events.counters import type_counters
from tickwheel.internal.store.events.outbox import CounterSet

NAME = "billing"


@pytest.fixture(autouse=True)
async def tenant(bench, meanwhile):
    await bench.store.tenants.create(NAME, {"max_queues": 5}, "tester")


async def delete(bench, **options):
    await bench.store.tenant_deletion.delete(NAME, "tester", **options)


async def relay_and_count(bench):
    for shard in bench.shards:
        while (unrelayed := await bench.store.outbox.read(shard)).events:
            counters = [CounterSet(type_counters(each, 1), 60_000, {"job\tcompleted": 1}) for each in (NAME, "default")]
            await bench.store.outbox.confirm(shard, unrelayed, counters)


async def test_everything_goes_and_a_new_tenant_of_the_name_starts_clean(bench):
    store = bench.store
    key, _ = await store.tenants.create_key(NAME, "write", None, "tester")
    done = await bench.submit(tenant=NAME, idempotency_key="once")
    await bench.run_all()
    await bench.purge(make_room=True)
    await relay_and_count(bench)
    await bench.submit(tenant=NAME, key="k", queue_name="a")
    [holder] = await bench.start()
    await bench.submit(tenant=NAME, key="k", queue_name="b")
    await bench.declare(tenant=NAME, every_seconds=60)
    await store.queues.configure(f"{NAME}/default", {"paused_ms": 1})
    spec = validate_workflow({"name": "flow", "jobs": [{"name": "a"}, {"name": "b", "depends_on": "a", "key": "k"}]})
    workflow = await store.workflow_submission.prepare(NAME, spec)
    [flow] = await store.workflow_submission.submit_many([(workflow, "once")])
    others = await bench.submit(delay=3600, idempotency_key="once")

    await delete(bench, delete_jobs=True)

    assert await bench.renew(holder) == "lost"
    await store.courier.carry_all()
    assert await store.workflows.headers([flow.id]) == {}
    assert await store.tenants.find_key(hash_key(key)) is None
    assert [name for name in await bench.redis_keys() if NAME in name] == []
    with pytest.raises(Conflict, match="have not all reached Kafka"):
        await store.tenant_deletion.create_afresh(NAME, {}, "tester")
    await relay_and_count(bench)
    assert "max_queues" not in await store.tenant_deletion.create_afresh(NAME, {}, "tester")
    ours, theirs = await store.outbox.read_counters([type_counters(NAME, 1), type_counters("default", 1)])
    assert not ours and theirs
    again = await bench.submit(tenant=NAME, idempotency_key="once")
    assert again != done and [sent.id for sent in await bench.run_all()] == [again]
    assert await bench.submit(delay=3600, idempotency_key="once") == others


async def test_a_job_accepted_as_it_closes_stops_the_deletion(bench, meanwhile):
    key, _ = await bench.store.tenants.create_key(NAME, "write", None, "tester")
    meanwhile.append(lambda: bench.submit(tenant=NAME))

    with pytest.raises(Conflict, match="'billing' has 1 unfinished job;"):
        await delete(bench)

    assert await bench.store.tenants.get_open(NAME) and await bench.store.tenants.find_key(hash_key(key))
    assert len(await bench.run_all()) == 1


async def test_an_interrupted_deletion_leaves_it_closed_until_it_is_repeated(bench, monkeypatch):
    async def fail(*_):
        raise Unavailable("Redis is away")

    await bench.submit(tenant=NAME)
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Removal, "remove_idempotency_records", fail)
        await delete(bench, delete_jobs=True)
    with pytest.raises(Conflict, match="being deleted"):
        await bench.declare(tenant=NAME, every_seconds=60)

    await delete(bench)

    assert [event.details["tenant"] for event in await bench.events() if event.name == "tenant_deleted"] == [NAME]
    with pytest.raises(NotFound):
        await bench.store.tenants.get(NAME)


async def test_counters_from_its_last_events_go_with_the_note(bench, clock):
    await delete(bench)
    await relay_and_count(bench)
    clock.advance(901)
    await bench.store.tenants.all()

    await bench.store.tenant_deletion.follow_up()

    assert [key for key in await bench.redis_keys() if NAME in key or "deleted-tenants" in key] == []
