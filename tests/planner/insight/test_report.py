from datetime import date

from tickwheel.internal.store.events.counters import schedule_counters
from tickwheel.internal.store.events.outbox import CounterSet
from tickwheel_dispatcher.outcome_metrics import read_sla_gauge
from tickwheel_dispatcher.totals import Totals
from tickwheel_planner.insight.reliability import reliability

JANUARY, FEBRUARY = date(2027, 1, 1), date(2027, 2, 1)


async def rows(bench, by, month=JANUARY, tenant="default"):
    """Each row's numbers, without the zeros."""
    report = await reliability(bench.store, tenant, month, by, 1000)
    return {row.name: {field: value for field, value in row if value and field != "name"} for row in report.rows}


async def test_each_outcome_is_counted_under_its_type(bench, relay):
    await bench.submit("flaky", backoff={"kind": "fixed", "delay_seconds": 1})
    await bench.submit("broken", max_retries=0)
    for sent in await bench.start():
        await bench.fail(sent)
    await bench.submit("crashed")
    await bench.submit("fragile", max_lost_leases=0)
    await bench.start()
    await bench.cancel(await bench.submit("unwanted", delay=100))
    await bench.submit("stale", expires_at=bench.clock.text(1))
    bench.clock.advance(31)
    await bench.reclaim()
    await bench.submit_many([{"type": "plain"}] * 3)
    await bench.run_all()
    await relay()

    assert await rows(bench, "type") == {
        "plain": {"runs": 3, "completed": 3},
        "flaky": {"runs": 1, "completed": 1, "retries": 1, "retries_succeeded": 1},
        "broken": {"runs": 1, "deadlettered": 1},
        "crashed": {"runs": 1, "completed": 1, "lost_lease_reruns": 1},
        "fragile": {"runs": 1, "deadlettered": 1},
        "unwanted": {"cancelled": 1},
        "stale": {"skipped": 1},
    }
    assert await rows(bench, "type", tenant="other") == await rows(bench, "schedule") == {}


async def test_a_job_is_on_time_up_to_the_last_millisecond_of_its_sla(bench, relay):
    await bench.submit_many([{"type": "job", "sla_seconds": 10}] * 2)
    first, second = await bench.start()
    bench.clock.advance(10)
    await bench.finish(first)
    bench.clock.advance(ms=1)
    await bench.finish(second)
    await bench.reclaim()
    await relay()

    assert await rows(bench, "type") == {
        "job": {"runs": 2, "completed": 2, "on_time": 1, "sla_missed": 1, "on_time_rate": 0.5}
    }


async def test_a_schedules_month_is_that_of_its_own_zone(bench, relay, go_to):
    await bench.declare(cron_expression="0 1 1 * *", timezone="Asia/Tokyo", type="invoice")
    await go_to("2027-02-01T01:00:00+09:00")
    await bench.run_all()
    await relay()

    once = {"runs": 1, "completed": 1}
    assert (await rows(bench, "schedule", JANUARY), await rows(bench, "schedule", FEBRUARY)) == ({}, {"report": once})
    assert (await rows(bench, "type", JANUARY), await rows(bench, "type", FEBRUARY)) == ({"invoice": once}, {})


async def test_misses_too_many_to_list_are_all_counted(bench, relay):
    await bench.declare(every_seconds=1, misfire="skip", misfire_grace_seconds=1, sla_seconds=0.5)
    bench.clock.advance(3002)
    await bench.plan()
    await relay()

    assert await rows(bench, "schedule") == {"report": {"missed": 3000, "sla_missed": 3000}}


async def test_a_batch_confirmed_twice_is_counted_once(bench):
    await bench.submit_many([{"type": "job"}] * 5)
    await bench.run_all()
    for shard in bench.shards:
        unrelayed = await bench.store.outbox.read(shard)
        for _ in range(2):
            await bench.store.outbox.confirm(shard, unrelayed, Totals(unrelayed.events).counters)

    assert await rows(bench, "type") == {"job": {"runs": 5, "completed": 5}}


async def test_a_long_report_comes_in_pages_with_one_total(bench):
    await bench.declare(every_seconds=60)
    increases = {f"s{number:04}\tcompleted": 2 for number in range(2500)}
    for shard in bench.shards:
        counters = [CounterSet(schedule_counters("default", "2027-01"), 60_000, increases)]
        await bench.store.outbox.confirm(shard, await bench.store.outbox.read(shard), counters)

    first = await reliability(bench.store, "default", JANUARY, "schedule", 2000)
    rest = await reliability(bench.store, "default", JANUARY, "schedule", 2000, first.rows[-1].name)
    assert [row.name for row in first.rows + rest.rows] == [f"s{number:04}" for number in range(2500)]
    assert (first.has_more, rest.has_more, first.total.runs, rest.total.runs) == (True, False, 5000, 5000)


async def gauged(bench):
    return {sample.labels["schedule"] for sample in (await read_sla_gauge(bench.store)).samples}


async def test_the_gauge_names_schedules_however_they_missed_and_for_an_hour(bench, relay, go_to):
    daily = {"cron_expression": "0 1 * * *", "sla_seconds": 10}
    await bench.declare("punctual", **daily)
    await bench.declare("running", **daily)
    await bench.declare("waiting", **daily, key="taken", overlap="wait")
    await bench.declare("skipped", **daily, key="taken", overlap="skip")
    await bench.declare("missed", **daily | {"cron_expression": "30 0 * * *"}, misfire="skip")
    await bench.submit(key="taken")
    await bench.start()
    await go_to("2027-01-04T01:00:00Z")
    for sent in await bench.start():
        if sent.delivery.body["schedule"] == "punctual":
            await bench.finish(sent)
    bench.clock.advance(11)
    await bench.store.wheel.reclaim(bench.shards, 0)
    await relay()

    assert await gauged(bench) == {"running", "waiting", "skipped", "missed"}

    bench.clock.advance(3660)
    await bench.reclaim()
    assert await gauged(bench) == set()


async def test_a_report_by_schedule_also_counts_all_jobs(bench, relay):
    await bench.declare(every_seconds=60)
    await bench.submit_many([{"type": "plain"}] * 4)
    await bench.run_for(60, step=5)
    await relay()

    report = await reliability(bench.store, "default", JANUARY, "schedule", 1000)
    assert (report.tenant, report.total.runs, report.all_jobs.runs) == ("default", 1, 5)
