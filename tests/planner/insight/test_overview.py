import pytest

from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_planner.insight.overview import overview


async def test_an_idle_tenant_has_a_whole_series_of_zeros(bench):
    seen = await overview(bench.store, "default")

    assert [step.completed for step in seen.series] == [0] * 90
    assert (seen.totals.lateness_p99_ms, seen.oldest_pending_seconds, seen.counts.total) == (None, None, 0)
    assert [minute.jobs + minute.occurrences for minute in seen.load.minutes] == [0] * 60


async def test_outcomes_and_lateness_fall_in_their_steps_and_age_out(bench, relay):
    await bench.submit_many([{"type": "job"}] * 90)
    await bench.run_all()
    await bench.submit_many([{"type": "job"}] * 11)
    bench.clock.advance(20)
    failing, *others = await bench.start()
    await bench.fail(failing, give_up=True)
    for sent in others:
        await bench.finish(sent)
    await bench.submit()
    await bench.dispatch()
    bench.clock.advance(3)
    await relay()

    seen = await overview(bench.store, "default")
    outcomes = [(step.completed, step.failed, step.deadlettered) for step in seen.series[-3:]]
    assert outcomes == [(90, 0, 0), (0, 0, 0), (10, 1, 1)]
    assert seen.totals.lateness_p50_ms == 0
    assert seen.totals.lateness_p95_ms == pytest.approx(20_000, rel=0.2)
    assert (seen.counts.pending, seen.oldest_pending_seconds) == (1, 3)
    assert (await overview(bench.store, "other")).totals.completed == 0

    bench.clock.advance(880)
    assert (await overview(bench.store, "default")).totals.completed == 10


async def test_the_load_counts_each_job_and_occurrence_once_in_its_minute(bench):
    for delay in (59, 60, 60, 3599, 3600):
        await bench.submit(delay=delay)
    await bench.submit(delay=120, key="keyed")
    await bench.declare("often", every_seconds=5)
    await bench.declare("twice", cron_expression="10,40 * * * *")
    await bench.declare("paused", every_seconds=1)
    await bench.set_paused(True, "paused")
    await bench.plan()

    load = (await overview(bench.store, "default")).load
    expected = [11] + [12] * 59
    for minute in (0, 1, 1, 2, 59, 10, 40):
        expected[minute] += 1
    assert [minute.jobs + minute.occurrences for minute in load.minutes] == expected
    assert (load.is_estimate, load.note) == (False, None)


async def test_a_large_load_is_estimated_and_says_so(bench):
    times = [bench.clock.text(second) for second in range(1, 3600)]
    for _ in bench.shards:
        await bench.submit_many([{"type": "job", "scheduled_at": time} for time in times])
    specs = [validate_schedule({"name": f"s{number}", "cron_expression": "30 * * * *"}) for number in range(1500)]
    await bench.store.schedule_edits.declare("default", specs, "tester")

    load = (await overview(bench.store, "default")).load
    assert sum(minute.jobs for minute in load.minutes) == pytest.approx(2 * len(times), rel=0.02)
    assert [minute.occurrences for minute in load.minutes[29:32]] == [0, 1500, 0]
    assert load.is_estimate and "Jobs are estimated" in load.note and "of the 1,500 active schedules" in load.note


async def test_at_most_a_hundred_sla_misses_are_named_latest_first(bench, relay):
    fields = {"misfire": "skip", "sla_seconds": 1}
    specs = [validate_schedule({"name": f"s{n}", "cron_expression": "1 0 * * *", **fields}) for n in range(120)]
    await bench.store.schedule_edits.declare("default", specs, "tester")
    await bench.declare("twice", cron_expression="1,20 0 * * *", **fields)
    for seconds in (240, 1200):
        bench.clock.advance(seconds)
        await bench.plan()
    await relay()

    misses = (await overview(bench.store, "default")).sla_misses
    assert (len(misses), misses[0].schedule, misses[0].count) == (100, "twice", 2)
    assert (await overview(bench.store, "other")).sla_misses == []
