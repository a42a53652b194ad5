"""Moving a job to another time."""

import pytest

from tests.harness.bench import TENANT
from tickwheel import Conflict


def move(bench, id, seconds):
    return bench.store.reordering.reschedule(TENANT, id, bench.clock.ms + seconds * 1000, "tester")


@pytest.mark.parametrize("fields", [{}, {"key": "k"}])
async def test_a_job_whose_record_is_in_kafka_runs_once_at_the_new_time(bench, fields):
    id = await bench.submit(sla_seconds=5, **fields)
    [record] = await bench.dispatch()
    await move(bench, id, 60)
    assert await bench.claim(record) == 0
    bench.clock.advance(59.999)
    await bench.reclaim()
    held = await bench.dispatch()
    assert [await bench.claim(each) for each in held] == [1] * len(held)

    bench.clock.advance(ms=1)
    assert [await bench.claim(each) for each in (record, *held, *await bench.dispatch())] == [0, None]
    assert (await bench.job(id)).scheduled_at.timestamp() * 1000 == bench.clock.ms
    assert [event.name for event in await bench.events()] == ["rescheduled"]


async def test_a_job_that_is_put_off_hands_on_its_key(bench):
    first, second = await bench.submit(key="k"), await bench.submit(key="k")
    await bench.dispatch()
    await move(bench, first, 60)
    assert [sent.id for sent in await bench.run_all()] == [second]


async def test_a_waiting_retry_runs_now_and_keeps_its_ordered_key(bench):
    first, second = [await bench.submit(key="k", overlap="ordered") for _ in "12"]
    await bench.fail(*await bench.start(), retry_after=3600)
    await move(bench, first, 7200)
    assert await bench.run_all() == []
    await move(bench, first, -5)
    assert [sent.id for sent in await bench.run_all()] == [first, second]


async def test_a_job_that_waits_for_its_keys_rate_keeps_its_place_when_moved_to_now(bench):
    _, *waiting = await bench.submit_many([{"key": "k", "key_rate": 1, "overlap": "allow"}] * 4)
    await bench.run_all()
    bench.clock.advance(0.1)
    await move(bench, waiting[0], 0)
    assert [sent.id for sent in await bench.run_for(4)] == waiting


async def test_a_schedules_run_keeps_its_nominal_time_and_runs_once(bench):
    await bench.declare(every_seconds=10)
    await bench.plan()
    bench.clock.advance(6)
    await bench.plan()
    [id], _ = await bench.store.listing.page([f"{TENANT}/default"], ["wheel"], 0, 5)
    await move(bench, id, 0)
    [ran] = await bench.run_for(8)
    assert (ran.id, ran.delivery.scheduled_ms) == (id, bench.clock.ms - 4000)


async def test_what_cannot_be_moved_is_refused_and_left_as_it_was(bench):
    expiring = await bench.submit(delay=5, expires_at=bench.clock.text(10))
    with pytest.raises(Conflict, match="would expire"):
        await move(bench, expiring, 11)
    assert (await bench.job(expiring)).scheduled_at.timestamp() * 1000 == bench.clock.ms + 5000

    id = await bench.submit()
    [running] = await bench.start()
    with pytest.raises(Conflict, match="has started"):
        await move(bench, id, 5)
    await bench.finish(running)
    with pytest.raises(Conflict, match="already ended as completed"):
        await move(bench, id, 5)
