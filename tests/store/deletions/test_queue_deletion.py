import pytest

from tests.harness.bench import TENANT
from tickwheel.errors import Conflict, InvalidInput, NotFound, Unavailable
from tickwheel.internal.store.deletions import removal

QUEUE_ID = "default/old"
OLD = {"queue_name": "old"}
pytestmark = pytest.mark.usefixtures("meanwhile")


async def delete(bench, **options):
    await bench.store.queue_deletion.delete(QUEUE_ID, "tester", **options)


async def queue_ids(bench):
    return list(await bench.store.queues.of_tenant(None))


@pytest.fixture
async def other_planner(bench, new_bench, monkeypatch):
    """One that remembers the queue's row for as long as the test lasts."""
    other = await new_bench(namespace=bench.store.settings.namespace)
    monkeypatch.setattr(other.store.queues._cached, "_seconds", 3600)
    await other.store.queues.ensure(QUEUE_ID)
    return other


async def test_what_is_in_the_way_is_named_and_nothing_changes(bench):
    done = await bench.submit(**OLD)
    await bench.run_all()
    waiting = await bench.submit_many([OLD | {"scheduled_at": bench.clock.text(60)}] * 2)
    await bench.declare(every_seconds=3600, **OLD)

    with pytest.raises(Conflict, match="'old' has 2 unfinished jobs and 1 schedule;"):
        await delete(bench)

    assert await bench.statuses(done, *waiting) == ["completed", "scheduled", "scheduled"]
    assert await queue_ids(bench) == [QUEUE_ID]


async def test_jobs_of_every_status_go_in_batches_and_leave_no_key(bench, clock, monkeypatch):
    monkeypatch.setattr(removal, "_JOBS_AT_ONCE", 3)
    at_first = await bench.redis_keys()
    await bench.submit(**OLD, idempotency_key="outlives-its-job")
    await bench.run_all()
    await bench.purge(make_room=True)
    await bench.declare(every_seconds=1, **OLD)
    await bench.run_for(3)
    await bench.submit(**OLD, max_retries=0, sla_seconds=60, idempotency_key="dead")
    await bench.fail((await bench.start())[0])
    await bench.submit(**OLD)
    [running] = await bench.start()
    await bench.submit_many([OLD] * 7 + [OLD | {"key": "k"}] * 5)
    await bench.dispatch()
    await bench.submit_many(
        [OLD | {"scheduled_at": clock.text(n // 4 + 9), "expires_at": clock.text(99)} for n in range(14)]
    )

    await delete(bench, delete_jobs=True)

    assert await bench.renew(running) == "lost"
    await bench.reclaim()
    assert await bench.dispatch() == []
    [event] = [each for each in await bench.events() if each.name == "queue_deleted"]
    assert event.details["actor"] == "tester" and event.details["deleted_jobs"] >= 31
    left = {key.removeprefix("v2:").partition(":")[0] for key in await bench.redis_keys() - at_first}
    assert left <= {"meta", "table", "owner", "outbox", "unsent", "tombstone", "waits"}
    assert await queue_ids(bench) == []
    with pytest.raises(NotFound):
        await delete(bench)


async def test_a_running_holder_keeps_its_key_until_it_has_stopped(bench):
    await bench.submit(**OLD, key="k")
    [holder] = await bench.start()
    waiter = await bench.submit(key="k")

    await delete(bench, delete_jobs=True)
    await bench.store.queue_deletion.follow_up()

    assert await bench.start() == []
    assert await bench.renew(holder) == "stop"
    assert await bench.fail(holder) is None
    assert [sent.id for sent in await bench.start()] == [waiter]
    await bench.store.queue_deletion.follow_up()
    assert await bench.store.jobs.read(TENANT, [holder.id]) == {}
    assert await queue_ids(bench) == ["default/default"]


async def test_jobs_accepted_during_the_deletion_are_kept_in_a_clean_queue(
    bench, other_planner, meanwhile, monkeypatch
):
    monkeypatch.setattr(removal, "_JOBS_AT_ONCE", 2)
    old = await bench.submit_many([OLD | {"scheduled_at": bench.clock.text(1)}] * 5)
    await bench.store.queues.configure(QUEUE_ID, {"paused_ms": 1, "max_retries": 9})
    remove_jobs, new = removal.Removal.remove_jobs, []

    async def submit():
        new.extend(await other_planner.submit_many([OLD] * 3))

    async def submit_and_remove(*arguments):
        await submit()
        return await remove_jobs(*arguments)

    monkeypatch.setattr(removal.Removal, "remove_jobs", submit_and_remove)
    meanwhile.append(submit)

    await delete(bench, delete_jobs=True)

    assert (await bench.store.queues.get(QUEUE_ID)).keys() == {"created_ms", "updated_ms", "version"}
    assert sorted(sent.id for sent in await bench.run_all()) == sorted(new)
    assert await bench.store.jobs.read(TENANT, old) == {}


async def test_a_job_from_a_planner_that_remembers_the_queue_brings_it_back(bench, other_planner, meanwhile):
    meanwhile.append(lambda: other_planner.submit(**OLD))

    await delete(bench)

    assert (await bench.counts()).unfinished == 1


async def test_a_job_from_a_planner_that_stalled_is_found_by_a_dispatcher(bench, other_planner):
    await delete(bench)
    await other_planner.submit(**OLD)

    await bench.store.queue_deletion.follow_up()

    assert (await bench.counts()).unfinished == 1


async def test_a_late_copy_of_the_old_pause_is_ignored_and_a_new_pause_holds(bench):
    queues = bench.store.queues
    for _ in range(3):
        paused = await queues.configure(QUEUE_ID, {"paused_ms": bench.clock.ms})
        bench.clock.advance(1)
    await delete(bench)

    await queues.copy_mode(QUEUE_ID, paused)
    await bench.submit(**OLD)
    assert len(await bench.run_all()) == 1

    await queues.configure(QUEUE_ID, {"paused_ms": 1})
    await bench.submit(**OLD)
    assert await bench.run_all() == []


async def test_a_repeat_finishes_an_interrupted_deletion(bench, monkeypatch):
    ids = await bench.submit_many([OLD | {"key": str(n)} for n in range(20)])
    walk = removal.Removal._walk

    async def fail_on_second_shard(self, shard, args):
        if shard:
            raise Unavailable("Redis is away")
        return await walk(self, shard, args)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(removal.Removal, "_walk", fail_on_second_shard)
        await delete(bench, delete_jobs=True)
    assert 0 < (await bench.counts()).unfinished < 20

    await delete(bench, delete_jobs=True)

    assert (await bench.store.jobs.read(TENANT, ids), await queue_ids(bench)) == ({}, [])


async def test_a_swap_of_queues_is_noticed_by_executors_and_by_the_quota(bench):
    queues = bench.store.queues
    await bench.store.tenants.set_quotas(TENANT, {"max_queues": 1}, "tester")
    await queues.ensure(QUEUE_ID)
    revision, _ = await queues.ids(0)
    assert await queues.ids(revision) == (revision, [])

    await delete(bench)
    await queues.ensure("default/new")

    assert (await queues.ids(revision))[1] == ["default/new"]
    queues._seen.add(QUEUE_ID)
    with pytest.raises(InvalidInput, match="max_queues"):
        await queues.ensure(QUEUE_ID)


async def test_a_schedule_that_has_moved_away_outlives_its_old_queue(bench, clock):
    await bench.declare(every_seconds=86_400 * 7, starts_at=clock.text(1), **OLD)
    assert len(await bench.run_for(2)) == 1
    clock.advance(2 * 86_400)
    await bench.purge()
    await bench.declare(every_seconds=86_400 * 7, starts_at=clock.text(-2 * 86_400 - 1))

    await delete(bench)

    assert [run.status for run in await bench.history()] == ["completed"]
    await bench.store.schedule_edits.delete(TENANT, "report", "tester")
