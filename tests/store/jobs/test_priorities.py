"""Which job is next, on one shard and among those that wait for a key."""

import pytest

from tests.harness.bench import TENANT
from tickwheel import Conflict

QUEUE_ID = f"{TENANT}/default"


@pytest.fixture
async def bench(new_bench):
    return await new_bench(shards=1)


async def run_one_by_one(bench):
    ran = []
    while await bench.dispatch() is not None and (taken := await bench.take(limit=1)):
        await bench.finish(taken[0])
        ran.append(taken[0].id)
    return ran


async def test_higher_starts_first_and_within_a_priority_the_oldest(bench):
    ids = []
    for priority in (0, -100, 5, 100, 0, 5, -1):
        ids.append(await bench.submit(priority=priority))
        bench.clock.advance(ms=1)
    assert await run_one_by_one(bench) == [ids[place] for place in (3, 2, 5, 0, 4, 6, 1)]


async def test_a_priority_starts_no_job_early_and_holds_up_none_that_is_due(bench):
    urgent, low = await bench.submit(priority=9, delay=0.1), await bench.submit(priority=-9)
    await bench.dispatch()
    assert await bench.statuses(urgent, low) == ["scheduled", "pending"]
    assert await run_one_by_one(bench) == [low]
    bench.clock.advance(ms=99)
    assert await run_one_by_one(bench) == []
    bench.clock.advance(ms=1)
    assert await run_one_by_one(bench) == [urgent]


async def test_an_urgent_job_passes_a_burst_that_is_still_leaving_the_wheel(bench):
    await bench.submit_many([{}] * 1500)
    bench.clock.advance(1)
    urgent = await bench.submit(priority=1)
    await bench.store.members.own("dispatcher", [0], "owner", 1000)
    assert (await bench.store.wheel.dispatch(0, "owner")).is_behind
    assert [sent.id for sent in await bench.take(limit=1)] == [urgent]


@pytest.mark.parametrize(("overlap", "order"), [("wait", (2, 1, 0)), ("ordered", (0, 1, 2))])
async def test_those_that_wait_for_a_key_go_by_priority_unless_it_is_ordered(bench, overlap, order):
    holder = await bench.submit(key="k", overlap=overlap)
    await bench.dispatch()
    ids = [await bench.submit(key="k", overlap=overlap, priority=priority) for priority in (-1, 0, 1)]
    await bench.submit(key="k", overlap=overlap, scheduled_at="9000-01-01T00:00:00Z")
    await bench.dispatch()
    assert (await bench.store.keys.read(TENANT, "k")).waiters == [ids[place] for place in order]
    assert await run_one_by_one(bench) == [holder, *(ids[place] for place in order)]


async def test_a_new_priority_voids_the_record_and_is_kept_by_a_retry(bench):
    first, second = await bench.submit(), await bench.submit(tags=["a"])
    _, record = await bench.dispatch()
    assert await bench.store.reordering.set_priority(TENANT, second, 7, "tester") == 0
    assert await bench.claim(record) == 0

    [taken] = await bench.take(limit=1)
    with pytest.raises(Conflict, match="has started"):
        await bench.store.reordering.set_priority(TENANT, second, 1, "tester")
    await bench.fail(taken, retry_after=0)
    assert await run_one_by_one(bench) == [second, first]
    assert ((job := await bench.job(second)).priority, job.tags) == (7, ["a"])


async def test_a_schedules_runs_have_its_priority_and_rate(bench):
    await bench.declare(every_seconds=10, priority=3, key_rate=0.5)
    await bench.plan()
    bench.clock.advance(10)
    await bench.plan()
    [ran] = await run_one_by_one(bench)
    assert ((job := await bench.job(ran)).priority, job.key_rate) == (3, 0.5)


async def test_a_job_with_priority_0_is_stored_as_a_plain_one(bench):
    plain, zero, lowered = await bench.submit(), await bench.submit(priority=0), await bench.submit(priority=-1)
    await bench.store.reordering.set_priority(TENANT, lowered, 0, "tester")
    assert len(set((await bench.store.jobs.read_states([plain, zero, lowered])).values())) == 1
    await bench.run_all()
    assert not [key for key in await bench.redis_keys() if key.startswith(("ranked", "prioritized", "search"))]
