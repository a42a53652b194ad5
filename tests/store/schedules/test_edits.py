"""Pausing, editing and deleting schedules, and planners that die or freeze half way."""

import random
from decimal import Decimal

import pytest

from tests.harness.bench import START_MS, TENANT
from tickwheel.errors import Conflict, NotFound
from tickwheel.internal.store.ids import new_schedule_id, shard_for, shard_of, shard_prefix
from tickwheel.internal.timing.schedule_spec import encode_spec, validate_schedule
from tickwheel_planner.schedule_views import schedule_info

DAY = 86_400


def seconds_of(ran):
    return [(sent.delivery.scheduled_ms - START_MS) / 1000 for sent in ran]


async def test_a_daily_job_moved_to_a_time_just_past_does_not_run_today(bench):
    await bench.declare(cron_expression="30 0 0 * * *")
    await bench.run_for(25)
    await bench.plan()
    assert (await bench.counts()).scheduled == 1

    await bench.declare(cron_expression="15 0 0 * * *")

    assert await bench.run_for(100, step=5) == []
    bench.clock.advance(DAY - 125)
    assert seconds_of(await bench.run_for(60, step=5)) == [DAY + 15]


async def test_a_daily_job_moved_ahead_runs_once_at_the_new_time(bench):
    await bench.declare(cron_expression="30 0 0 * * *")
    await bench.run_for(20)
    await bench.declare(cron_expression="40 0 0 * * *")

    assert seconds_of(await bench.run_for(100, step=5)) == [40]
    assert [run.status for run in await bench.history()] == ["completed"]


async def test_an_edit_voids_a_record_that_is_already_at_the_executor(bench, clock):
    await bench.declare(every_seconds=10, overlap="allow", payload_template="old")
    await bench.run_for(9)
    clock.advance(0.95)
    [early] = await bench.dispatch()

    await bench.declare(every_seconds=10, overlap="allow", payload_template="new")

    ran = await bench.run_for(0.05, step=0.05)
    assert await bench.claim(early) is not None
    assert (seconds_of(ran), ran[0].delivery.body["payload"]) == ([10], "new")


async def test_a_due_run_is_left_alone_by_an_edit_of_its_options(bench, clock):
    await bench.declare(every_seconds=5)
    await bench.plan()
    clock.advance(5)
    [due] = await bench.dispatch()

    await bench.declare(every_seconds=5, max_retries=9)
    await bench.claim(due)

    assert [run.status for run in await bench.history()] == ["processing"]


async def test_with_executors_stopped_a_deleted_schedule_and_a_cancelled_job_do_not_run(bench, clock):
    await bench.declare(every_seconds=1, overlap="allow")
    id = await bench.submit()
    await bench.plan()
    clock.advance(3)
    in_kafka = await bench.dispatch()
    assert len(in_kafka) == 4

    await bench.store.schedule_edits.delete(TENANT, "report", "tester")
    await bench.cancel(id)

    assert all([await bench.claim(sent) is not None for sent in in_kafka])
    assert await bench.run_for(20) == []
    with pytest.raises(NotFound):
        await bench.schedule()


async def test_a_pause_also_stops_jobs_too_old_for_the_history(new_bench, clock):
    bench = await new_bench(keep_schedule_runs=2)
    await bench.declare(every_seconds=1, overlap="ordered", misfire_grace_seconds=600)
    for _ in range(30):
        await bench.plan()
        clock.advance(1)
    [first] = await bench.dispatch()

    await bench.set_paused(True)
    await bench.claim(first)
    for _ in range(30):
        assert await bench.start() == []

    counts = await bench.counts()
    assert (counts.unfinished, counts.cancelled) == (0, 30)


async def test_nothing_from_a_pause_runs_and_declaring_does_not_resume(bench):
    await bench.declare(every_seconds=1, misfire="all")
    await bench.run_for(3)

    await bench.set_paused(True)
    await bench.declare(every_seconds=1, misfire="all", payload_template="edited while paused")
    assert await bench.run_for(20) == []
    await bench.set_paused(False)

    assert seconds_of(await bench.run_for(3)) == [24, 25, 26]
    assert len(await bench.history()) == 6


async def test_cancelling_the_next_job_or_losing_one_does_not_stop_a_schedule(bench, clock):
    await bench.declare(every_seconds=60, max_lost_leases=0)
    await bench.run_for(59)
    [upcoming], _ = await bench.store.listing.page([f"{TENANT}/default"], ["wheel"], 0, 10)
    await bench.cancel(upcoming)
    await bench.declare(every_seconds=60, max_lost_leases=0, max_retries=1)
    await bench.run_for(60)
    clock.advance(1)
    assert len(await bench.start()) == 1
    clock.advance(30)
    await bench.reclaim()

    assert seconds_of(await bench.run_for(90, step=10)) == [180, 240]
    assert [run.status for run in await bench.history()] == ["cancelled", "deadletter", "completed", "completed"]


@pytest.mark.parametrize(("hash", "junk"), [("v2:specs", b"{oops"), ("v2:specs", b'{"name": 7}'), ("v2:plans", b"xy")])
async def test_a_damaged_schedule_is_reported_and_twenty_others_miss_nothing(bench, clock, caplog, hash, junk):
    for n in range(20):
        await bench.declare(f"good-{n}", every_seconds=1)
    id = (await bench.declare(every_seconds=1)).id
    await bench.store.shards.redis.hset(shard_prefix(bench.store.settings.namespace, shard_of(id), 2) + hash, id, junk)

    assert len(await bench.run_for(5)) == 100
    assert f"the schedule {id} is damaged" in caplog.text
    assert "cannot be read" in (await bench.schedule()).progress.damage
    if hash == "v2:specs":
        assert "cannot be read" in schedule_info(await bench.schedule(), clock.ms).error

    await bench.declare(every_seconds=1)
    assert len(await bench.run_for(5)) == 105


async def test_times_around_the_planning_horizon_and_in_ten_years_are_each_kept(bench, clock):
    times = [4.999, 5, 5.001, 9.999, 10, 10.001, 449, 450, 451, 3650 * DAY]
    for at in times:
        await bench.declare(f"at-{at}", every_seconds=1, starts_at=clock.text(at), ends_at=clock.text(at))
    for at in times:
        clock.ms = START_MS + round(at * 1000) - 1
        await bench.plan()
        early = await bench.start()
        clock.advance(ms=1)
        assert (early, seconds_of(await bench.run_all())) == ([], [at])


async def test_jitter_delays_every_start_alike_and_leaves_the_nominal_time(bench):
    await bench.declare(cron_expression="* * * * *", jitter_seconds=50)
    ran = await bench.run_for(235, step=5)

    assert seconds_of(ran) == [60, 120, 180]
    [offset] = {sent.delivery.due_ms - sent.delivery.scheduled_ms for sent in ran}
    assert 0 < offset <= 50_000


async def test_an_edit_leaves_the_times_that_no_planner_reached_to_the_misfire_rule(bench, clock):
    fields = {"every_seconds": 10, "misfire_grace_seconds": 2, "overlap": "ordered"}
    await bench.declare(**fields)
    clock.advance(35)
    await bench.declare(**fields, payload_template=1)

    assert seconds_of(await bench.run_for(5)) == [30, 40]
    assert [run.status for run in await bench.history()] == ["missed", "missed", "completed", "completed"]


@pytest.mark.parametrize("seed", range(4))
async def test_random_edits_never_fire_a_time_twice_or_from_a_pause_or_with_an_old_payload(bench, clock, seed):
    chance, fired, version, resumed_ms, is_paused = random.Random(seed), [], 0, clock.ms, False
    await bench.declare(cron_expression="* * * * * *", payload_template=version, overlap="allow")
    for _ in range(200):
        action = chance.random()
        if action < 0.2:
            version += 1
            timing = {
                "cron_expression": f"*/{chance.randint(1, 3)} * * * * *",
                "jitter_seconds": chance.choice([0, 0, 2, 5]),
            }
            await bench.declare(**timing, payload_template=version, overlap="allow")
        elif action < 0.3:
            await bench.set_paused(is_paused := not is_paused)
            resumed_ms = clock.ms
        elif action < 0.8:
            await bench.plan()
        clock.advance(ms=chance.choice([0, 1, 500, 999, 1000, 2500]))
        for sent in await bench.run_all():
            assert not is_paused
            assert sent.delivery.body["payload"] == version
            assert sent.delivery.due_ms > resumed_ms
            fired.append(sent.delivery.scheduled_ms)
    assert len(set(fired)) == len(fired) > 10


async def test_a_planner_that_froze_while_creating_cannot_make_a_second_schedule(bench, clock):
    edits = bench.store.schedule_edits
    key = next(key for key in map(str, range(99)) if shard_for(TENANT, key, 2) != shard_for(TENANT, "report", 2))
    spec = validate_schedule({"name": "report", "every_seconds": 1, "key": key, "overlap": "skip"})
    frozen_id = new_schedule_id(shard_for(TENANT, key, 2), clock.ms)
    await bench.store.schedules.bind_names(TENANT, [("report", "", frozen_id)])
    with pytest.raises(NotFound):
        await bench.schedule()

    created = await bench.declare(every_seconds=1)
    change = edits._change(TENANT, frozen_id, None, spec, encode_spec(spec, bench.store.settings))

    assert await edits._carry_out([change], "frozen") == [(b"gone", ())]
    assert (await bench.schedule()).id == created.id
    assert len(await bench.run_for(3)) == 3


async def test_a_planner_that_died_while_deleting_leaves_the_name_free(bench):
    old = await bench.declare(every_seconds=1)
    await bench.store.shards.run("schedules/delete", shard_of(old.id), id=old.id, event=("schedule_deleted", {}))

    new = await bench.declare(every_seconds=1)

    assert (new.action, new.id != old.id) == ("create", True)


async def test_a_stale_edit_trigger_or_backfill_changes_nothing(bench, clock):
    await bench.declare(every_seconds=10)
    stale = await bench.schedule()
    await bench.declare(every_seconds=20)

    assert not await bench.store.schedule_edits.edit(TENANT, stale, stale.spec, "tester", paused=True)
    assert await bench.store.schedule_runs.trigger(stale, "tester") is None
    assert await bench.store.schedule_runs.backfill(stale, clock.ms - 60_000, clock.ms, True, "tester") is None
    assert seconds_of(await bench.run_for(20)) == [20]


async def test_owners_and_keys_cannot_be_taken_over(bench):
    assert (await bench.declare(every_seconds=1, owner="sales")).action == "create"
    assert (await bench.declare(every_seconds=1, owner="sales", max_retries=3)).action == "unchanged"
    with pytest.raises(Conflict, match="belongs to 'sales'"):
        await bench.declare(every_seconds=1, owner="billing")
    with pytest.raises(Conflict, match="cannot be edited"):
        await bench.declare(every_seconds=1, owner="sales", key="other", overlap="skip")


@pytest.mark.parametrize("jitter", [0, 600])
async def test_a_cancelled_occurrence_stays_cancelled_through_an_edit(bench, clock, jitter):
    await bench.declare(cron_expression="0 * * * *", jitter_seconds=jitter)
    clock.advance(3599 if jitter == 0 else 3601)
    await bench.run_for((await bench.schedule()).plan.jitter_ms // 1000 - 5 if jitter else 0, step=1)
    await bench.plan()
    [upcoming], _ = await bench.store.listing.page([f"{TENANT}/default"], ["wheel"], 0, 10)
    await bench.cancel(upcoming)

    await bench.declare(cron_expression="0 * * * *", jitter_seconds=jitter, max_retries=1)
    clock.advance(10)

    assert await bench.run_for(600, step=30) == []
    assert [run.status for run in await bench.history()] == ["cancelled"]


async def test_a_pause_that_ends_before_a_jittered_run_is_due_does_not_lose_it(bench, clock):
    await bench.declare(cron_expression="1 0 * * *", jitter_seconds=3600)
    assert (await bench.schedule()).plan.jitter_ms > 120_000
    clock.advance(90)

    await bench.set_paused(True)
    clock.advance(1)
    await bench.set_paused(False)

    assert seconds_of(await bench.run_for(3600, step=30)) == [60]


async def test_a_damaged_schedules_late_job_does_not_keep_a_shared_key(bench, clock):
    id = (await bench.declare(cron_expression="1 0 * * *", key="shared", overlap="wait")).id
    await bench.run_for(55, step=5)
    await bench.store.shards.redis.hset(
        shard_prefix(bench.store.settings.namespace, shard_of(id), 2) + "v2:specs", id, "{"
    )
    clock.advance(600)
    other = await bench.submit(key="shared")
    await bench.dispatch()

    assert [sent.id for sent in await bench.run_for(1)] == [other]


async def test_editing_many_schedules_after_a_long_outage_records_every_missed_time_in_small_batches(new_bench, clock):
    bench = await new_bench(shards=1)
    for timing in ({"every_seconds": 1}, {"cron_expression": "0 0 1 1 *"}):
        specs = [validate_schedule({"name": f"s{n}", **timing}) for n in range(6)]
        await bench.store.shards.run("jobs/intake_offset", 0, partition="none")
        await bench.store.schedule_edits.declare(TENANT, specs, "tester")
        clock.advance(900.5)

    assert len((await bench.store.outbox.read(0)).events) < 1100
    assert sum(event.name == "missed" for event in await bench.events()) == 6 * 900


async def test_a_declared_payload_may_hold_a_decimal(bench):
    await bench.declare(every_seconds=1, payload_template={"fee": Decimal("9.90")})

    assert [sent.delivery.body["payload"] for sent in await bench.run_for(1)] == [{"fee": "9.90"}]
