"""An edit keeps each due time that the new version also has, and lists those that it drops."""

import random

import pytest

from tests.harness.bench import LEASE_MS, START_MS, TENANT
from tests.store.machine.layout import read_shards
from tickwheel.errors import Unavailable
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.timing.schedule_spec import validate_schedule

MINUTELY = {"cron_expression": "* * * * *", "type": "charge"}


def work_of(ran):
    return [((sent.delivery.scheduled_ms - START_MS) / 1000, sent.delivery.body["payload"]) for sent in ran]


def seconds_of(dropped):
    return [(run.scheduled_ms - START_MS) / 1000 for run in dropped]


async def reach(bench, seconds, step=5):
    """Let time pass with no executor. Returns what was sent to Kafka."""
    sent = []
    for _ in range(round(seconds / step)):
        await bench.plan()
        bench.clock.advance(step)
        sent += await bench.dispatch()
    return sent


async def settle(bench):
    """Run all that is due, with the clock standing still."""
    ran, idle = [], 0
    while idle < 3:
        await bench.plan()
        ran += (batch := await bench.run_all())
        idle = 0 if batch else idle + 1
    for shard in await read_shards(bench.store):
        shard.check()
    return ran


@pytest.fixture
def die_after_the_edit(bench, monkeypatch):
    """Whoever edits loses Redis once the new version is stored."""

    async def lose_redis(*_, **__):
        raise Unavailable("Redis is away")

    async def declare(**fields):
        with monkeypatch.context() as patch:
            patch.setattr(bench.store.unstarted_runs, "remake", lose_redis)
            return await bench.declare(**fields)

    return declare


@pytest.mark.parametrize("overlap", ["skip", "wait", "ordered", "replace", "allow"])
@pytest.mark.parametrize("change", [{}, {"type": "bill"}, {"queue_name": "billing"}])
async def test_a_run_in_kafka_runs_once_with_the_content_of_the_last_edit(bench, overlap, change):
    await bench.declare(**MINUTELY, overlap=overlap, payload_template="old")
    [old] = await reach(bench, 60)

    await bench.declare(**MINUTELY, overlap=overlap, payload_template="between")
    edit = await bench.declare(**MINUTELY | change, overlap=overlap, payload_template="{{scheduled_at}}")

    assert await bench.claim(old) is not None
    [new] = await settle(bench)
    assert (new.id, new.delivery.body["payload"], edit.dropped) == (old.id, "2027-01-04T00:01:00Z", ())
    assert new.delivery.body["type"] == change.get("type", "charge")
    assert new.queue_id == f"{TENANT}/{change.get('queue_name', 'default')}"
    assert [run.status for run in await bench.history()] == ["completed"]


async def test_a_run_that_waits_for_its_key_keeps_its_place(bench):
    fields = {**MINUTELY, "key": "ledger", "overlap": "wait"}
    await bench.declare(**fields, payload_template="old")
    await bench.submit(key="ledger")
    [holder] = await bench.start()
    await reach(bench, 65)
    await bench.submit(key="ledger", payload="behind")

    await bench.declare(**fields, payload_template="new", queue_name="billing")
    await bench.finish(holder)

    assert work_of(await settle(bench)) == [(60, "new"), (65, "behind")]


async def test_a_run_whose_type_no_executor_knows_is_mended_by_an_edit(bench):
    await bench.declare(**MINUTELY | {"type": "chrage"})
    [sent] = await reach(bench, 60)
    await bench.claim(sent, Claimer("worker-1", LEASE_MS, {"charge": True}))

    await bench.declare(**MINUTELY)

    assert [sent.delivery.body["type"] for sent in await settle(bench)] == ["charge"]


@pytest.mark.parametrize("offset_ms", [-400, -1, 0, 1, 400])
@pytest.mark.parametrize("timing", ["* * * * *", "*/30 * * * * *"])
async def test_two_edits_around_the_due_time_lose_nothing(bench, clock, offset_ms, timing):
    await bench.declare(**MINUTELY, payload_template=1)
    await reach(bench, 55)
    await bench.plan()
    clock.advance(4.5)
    await bench.declare(**MINUTELY, payload_template=2)
    clock.advance(ms=500 + offset_ms)

    await bench.declare(cron_expression=timing, type="charge", payload_template=3)

    assert work_of(await bench.run_for(5)) == [(60, 3)]


@pytest.mark.parametrize("jitter", [0, 20, 3600])
async def test_a_jittered_run_whose_nominal_time_has_passed_is_kept(bench, clock, jitter):
    daily = {"cron_expression": "1 0 * * *"}
    await bench.declare(**daily, jitter_seconds=3600, payload_template="old")
    clock.advance(57 + (await bench.schedule()).plan.jitter_ms // 1000)
    await bench.plan()

    await bench.declare(**daily, jitter_seconds=jitter, payload_template="new")

    assert work_of(await bench.run_for(10)) == [(60, "new")]


@pytest.mark.parametrize("has_planner", [True, False])
async def test_runs_that_a_shorter_jitter_makes_overdue_start_at_once_in_order(bench, clock, has_planner):
    fields = {"cron_expression": "*/10 * * * * *", "overlap": "ordered", "misfire": "skip", "misfire_grace_seconds": 5}
    await bench.declare(**fields, jitter_seconds=3600)
    jitter_ms = (await bench.schedule()).plan.jitter_ms
    clock.advance(ms=jitter_ms + 9000)
    if has_planner:
        await bench.plan()

    await bench.declare(**fields)

    assert [at for at, _ in work_of(await settle(bench))] == list(range(10, jitter_ms // 1000 + 10, 10))


@pytest.mark.parametrize("overlap", ["ordered", "allow"])
async def test_a_backlog_longer_than_the_history_moves_to_the_new_queue_in_order(new_bench, overlap):
    bench = await new_bench(keep_schedule_runs=2)
    fields = {"every_seconds": 5, "overlap": overlap, "misfire_grace_seconds": 600}
    await bench.declare(**fields, payload_template="old", queue_name="unserved")
    await reach(bench, 100)

    await bench.declare(**fields, payload_template="new")

    assert work_of(await settle(bench)) == [(at, "new") for at in range(5, 101, 5)]


@pytest.mark.parametrize("overlap", ["ordered", "allow"])
async def test_a_planner_finishes_an_edit_whose_author_died(bench, die_after_the_edit, overlap):
    fields = {"every_seconds": 5, "overlap": overlap, "misfire": "skip"}
    await bench.declare(**fields, payload_template="old")
    in_kafka = await reach(bench, 20)

    await die_after_the_edit(**fields, payload_template="new")

    assert all([await bench.claim(sent) is not None for sent in in_kafka])
    assert work_of(await settle(bench)) == [(at, "new") for at in (5, 10, 15, 20)]


async def test_a_planner_also_moves_a_run_that_no_executor_would_ever_claim(bench, die_after_the_edit):
    await bench.declare(**MINUTELY, queue_name="unserved")
    await reach(bench, 60)

    await die_after_the_edit(**MINUTELY)

    assert [sent.queue_id for sent in await settle(bench)] == [f"{TENANT}/default"]


async def test_an_edit_does_not_revive_what_a_pause_left_to_be_cancelled(new_bench):
    bench = await new_bench(keep_schedule_runs=2)
    await bench.declare(every_seconds=5, overlap="ordered")
    await reach(bench, 50)
    await bench.set_paused(True)
    await bench.set_paused(False)

    await bench.declare(every_seconds=5, overlap="ordered", payload_template="new")

    assert await settle(bench) == []


@pytest.mark.parametrize("is_judged", [False, True])
async def test_late_runs_get_one_verdict_and_the_new_content(bench, clock, is_judged):
    fields = {"every_seconds": 5, "overlap": "ordered", "misfire": "all", "misfire_limit": 3}
    await bench.declare(**fields, misfire_grace_seconds=1, payload_template="old")
    await bench.plan()
    clock.advance(24)
    await bench.dispatch()
    if is_judged:
        await bench.plan()

    await bench.declare(**fields, misfire_grace_seconds=1, payload_template="new")

    assert work_of(await settle(bench)) == [(10, "new"), (15, "new"), (20, "new")]


async def test_triggers_and_backfills_are_kept_and_a_cancelled_run_is_not(bench, clock):
    await bench.declare(**MINUTELY, overlap="ordered", payload_template="old")
    [cancelled] = await reach(bench, 65)
    await bench.cancel(cancelled.id)
    schedule, runs = await bench.schedule(), bench.store.schedule_runs
    await runs.trigger(schedule, "tester")
    await runs.backfill(schedule, START_MS - 60_000, START_MS, False, "tester")

    edit = await bench.declare(**MINUTELY, overlap="ordered", payload_template="new")

    assert (work_of(await settle(bench)), edit.dropped) == ([(65, "new"), (-60, "new"), (0, "new")], ())


@pytest.mark.parametrize("has_planner", [True, False])
async def test_only_times_that_the_new_version_lacks_are_dropped_and_they_are_listed(bench, clock, has_planner):
    await bench.declare(cron_expression="*/10 * * * * *", overlap="ordered", payload_template="old")
    await reach(bench, 40) if has_planner else clock.advance(40)
    new = {"cron_expression": "*/4 * * * * *", "overlap": "ordered", "payload_template": "new"}
    stored, spec = await bench.schedule(), validate_schedule({"name": "report", **new})

    [foreseen] = await bench.store.schedule_edits.would_drop(TENANT, [(stored, spec)])
    edit = await bench.declare(**new)

    assert (seconds_of(edit.dropped), foreseen) == ([10, 30], edit.dropped)
    assert all(bool(run.job_id) == has_planner for run in edit.dropped)
    assert work_of(await settle(bench)) == [(20, "new"), (40, "new")]
    dropped = "cancelled" if has_planner else "missed"
    assert [run.status for run in await bench.history()] == [dropped, "completed", dropped, "completed"]


async def test_a_pause_lists_the_runs_that_it_cancels(bench):
    await bench.declare(**MINUTELY)
    [sent] = await reach(bench, 60)
    stored = await bench.schedule()

    pause = await bench.store.schedule_edits.edit(TENANT, stored, stored.spec, "tester", paused=True)

    assert pause.dropped == ((START_MS + 60_000, sent.id),)


@pytest.mark.parametrize("seed", range(6))
async def test_whatever_is_edited_each_due_time_runs_once_with_the_latest_work_or_is_listed(new_bench, clock, seed):
    bench, chance = await new_bench(keep_schedule_runs=5), random.Random(seed)
    jitter = {"jitter_seconds": 4 * (seed % 2)}
    fixed = {"overlap": ("ordered", "allow", "ordered")[seed % 3], "misfire_grace_seconds": 3600, **jitter}
    period, version, due, ran, dropped = 1, 0, set(), [], []
    await bench.declare(cron_expression="* * * * * *", payload_template=version, **fixed)
    jitter_ms = (await bench.schedule()).plan.jitter_ms
    for _ in range(150):
        if chance.random() < 0.3:
            # Jitter has put these off, but their times have passed, so an edit that lacks one must list it.
            now_ms = clock.ms - START_MS
            put_off = {at for at in range(period, now_ms // 1000 + 1, period) if at * 1000 > now_ms - jitter_ms}
            period, version = chance.choice([period, period, 1, 2, 3]), version + chance.randint(0, 1)
            work = {"payload_template": version, "queue_name": f"q{version % 2}"}
            edit = await bench.declare(cron_expression=f"*/{period} * * * * *", **work, **fixed)
            due |= {at for at in put_off if at % period}
            assert all(at % period for at in seconds_of(edit.dropped))
            dropped += seconds_of(edit.dropped)
        if chance.random() < 0.5:
            await bench.plan()
        before_ms = clock.ms - jitter_ms - START_MS
        clock.advance(ms=chance.choice([0, 1, 500, 999, 1000, 2500]))
        until_ms = clock.ms - jitter_ms - START_MS
        due |= {at for at in range(period, until_ms // 1000 + 1, period) if at * 1000 > before_ms}
        if chance.random() < 0.5:
            await bench.dispatch()
        if chance.random() < 0.2:
            ran += (batch := await take_all(bench))
            assert {payload for _, payload in batch} <= {version}
    await bench.plan()
    ran += await take_all(bench)

    times = [at for at, _ in ran]
    assert sorted(times + dropped) == sorted(due)
    assert fixed["overlap"] == "allow" or times == sorted(times)


async def take_all(bench):
    await bench.dispatch()
    ran = []
    while taken := [sent for queue in ("default", "q0", "q1") for sent in await bench.take(queue)]:
        for sent in taken:
            await bench.finish(sent)
        ran += taken
    return work_of(ran)


@pytest.mark.parametrize(("seconds_left", "status"), [(900, "missed"), (2, "cancelled")])
async def test_a_jittered_run_whose_time_the_new_version_lacks_is_listed(bench, clock, seconds_left, status):
    await bench.declare(cron_expression="0 6 * * *", jitter_seconds=3600)
    jitter_ms = (await bench.schedule()).plan.jitter_ms
    assert jitter_ms > 1_000_000
    clock.advance(6 * 3600 - seconds_left, ms=jitter_ms)
    await bench.plan()

    edited = await bench.declare(cron_expression="0 5 * * *", jitter_seconds=3600)

    assert seconds_of(edited.dropped) == [6 * 3600]
    assert [run.status for run in await bench.history()] == [status]
    assert await bench.run_for(3600, step=300) == []
