import random

import pytest

from tickwheel.internal.timing import parse_time
from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_planner.insight import forecast as forecasting

SHARED = {"key": "db", "overlap": "skip", "max_retries": 0}


async def measure(bench, name, seconds):
    await bench.store.schedule_runs.trigger(await bench.schedule(name), "tester")
    [sent] = await bench.start()
    bench.clock.advance(seconds)
    await bench.finish(sent)


async def forecast(bench, days=7):
    return await forecasting.forecast(bench.store, "default", days)


async def declare_many(bench, count, **fields):
    specs = [validate_schedule({"name": f"s{number:03}", **fields}) for number in range(count)]
    await bench.store.schedule_edits.declare("default", specs, "tester")


@pytest.mark.parametrize(("days", "count"), [(7, 1), (28, 4)])
async def test_a_weekly_run_inside_a_daily_one_collides_on_mondays(bench, days, count):
    await bench.declare("daily", cron_expression="0 9 * * *", timezone="Europe/Berlin", **SHARED)
    await bench.declare("weekly", cron_expression="0 10 * * MON", timezone="Europe/Berlin", **SHARED)
    await measure(bench, "daily", 7200.04)

    coming = await forecast(bench, days)
    [finding] = coming.findings
    assert finding.summary == (
        "'weekly' and 'daily' collide on Mondays at 10:00 Europe/Berlin on the key 'db': "
        "'daily' starts at 09:00 and takes 2 h, so 'weekly' is skipped."
    )
    assert finding.advice == (
        "Move 'weekly' 1 h later, to 11:00 Europe/Berlin. "
        "Any start from then to 23:59 is clear of the key's other schedules and their retries."
    )
    assert (finding.count, finding.free_at) == (count, parse_time("2027-01-04T11:00:00+01:00"))
    assert [run.schedule for run in coming.runs if run.collides] == ["weekly"] * count
    assert (len(coming.runs), coming.left_out) == (days + count, [])


@pytest.mark.parametrize(
    "weekly",
    [
        SHARED | {"cron_expression": "0 11 * * MON"},
        SHARED | {"key": "another"},
        SHARED | {"overlap": "allow"},
        SHARED | {"key_limit": 2},
    ],
)
async def test_runs_that_leave_each_other_room_do_not_collide(bench, weekly):
    await bench.declare("daily", cron_expression="0 9 * * *", **SHARED, key_limit=weekly.get("key_limit", 1))
    await bench.declare("weekly", **{"cron_expression": "0 10 * * MON"} | weekly)
    await measure(bench, "daily", 7200)

    assert (await forecast(bench)).findings == []


async def test_the_free_time_passes_over_gaps_that_are_too_short(bench):
    for name, cron, seconds in (("a", "0 9 * * *", 7200), ("b", "0 10 * * 1-5", 1800), ("c", "15 11 * * *", 900)):
        await bench.declare(name, cron_expression=cron, **SHARED)
        await measure(bench, name, seconds)

    [finding] = (await forecast(bench, 1)).findings
    assert "on weekdays at 10:00" in finding.summary and "to 11:30 UTC" in finding.advice


async def test_a_run_that_waits_can_push_the_next_one_into_a_collision(bench):
    for name, cron in (("a", "0 9 * * *"), ("b", "30 9 * * *"), ("c", "45 10 * * *")):
        await bench.declare(name, cron_expression=cron, **SHARED | {"overlap": "wait"})
        await measure(bench, name, 3600)

    assert [(each.schedule, each.others) for each in (await forecast(bench)).findings] == [("b", ["a"]), ("c", ["b"])]


async def test_a_run_that_is_under_way_counts(bench):
    await bench.declare("long", cron_expression="0 9 4 1 *", **SHARED)
    await bench.declare("short", cron_expression="0 10 4 1 *", **SHARED)
    await measure(bench, "long", 7200)
    bench.clock.advance(7.5 * 3600)

    [finding] = (await forecast(bench)).findings
    assert "collide on Mon 2027-01-04 10:00 UTC" in finding.summary


async def test_a_schedule_that_outlasts_its_interval_collides_with_itself(bench):
    await bench.declare("slow", cron_expression="*/20 * * * *")
    for seconds in (1500, 1, 1500):
        await measure(bench, "slow", seconds)

    [finding] = (await forecast(bench, 1)).findings
    assert "takes 25 min, so it collides with its own earlier run every 40 min" in finding.summary


async def test_a_retry_that_lands_on_another_run_is_given_a_free_delay(bench):
    retry = {"max_retries": 1, "backoff": {"kind": "fixed", "delay_seconds": 3600}}
    await bench.declare("fetch", cron_expression="0 6 * * *", **SHARED | retry)
    await bench.declare("load", cron_expression="0 7 * * *", **SHARED)
    await measure(bench, "fetch", 180)
    await measure(bench, "load", 1200)

    [finding] = (await forecast(bench)).findings
    assert finding.summary == (
        "If 'fetch' fails every day at 06:00 UTC, retry 1 at 07:03 lands on the run of 'load', "
        "due at 07:00 on the key 'db'."
    )
    assert finding.advice.startswith("Give 'fetch' a delay of 1 h 17 min before that retry, which moves it to 07:20.")


async def test_a_herd_is_found_and_jitter_disperses_it(bench):
    await declare_many(bench, 30, cron_expression="0 3 * * *")
    await bench.declare("neighbour", cron_expression="1 3 * * *")

    [herd] = (await forecast(bench)).findings
    assert herd.summary.startswith("30 schedules fall due together every day at 03:00 UTC")
    assert (herd.size, herd.count, herd.free_at) == (30, 7, parse_time("2027-01-04T03:02:00Z"))

    await declare_many(bench, 30, cron_expression="0 3 * * *", jitter_seconds=600)
    assert (await forecast(bench)).findings == []


async def test_a_herd_counts_a_schedule_that_was_not_followed_that_far(bench):
    await declare_many(bench, 10, cron_expression="0 3 * * FRI")
    await bench.declare("minutely", cron_expression="* * * * *")

    [herd] = (await forecast(bench)).findings
    assert (herd.size, herd.free_at) == (11, parse_time("2027-01-08T03:00:01Z"))


async def test_schedules_that_run_every_second_are_cut_short_and_are_no_herd(bench):
    await declare_many(bench, 12, cron_expression="* * * * * *", max_retries=0)

    coming = await forecast(bench, 366)
    assert coming.findings == [] and len(coming.runs) <= 5000
    assert all(each.until and each.runs == 366 * 86_400 for each in coming.schedules)
    assert "too many runs of 's000', 's001', 's002' and 9 more" in coming.left_out[0]


async def test_of_very_many_schedules_a_sample_is_looked_at(bench, monkeypatch):
    monkeypatch.setattr(forecasting, "_MOST_SCHEDULES", 120)
    await declare_many(bench, 240, cron_expression="0 3 * * *")

    coming = await forecast(bench)
    assert "of the 240 active schedules" in coming.left_out[0] and len(coming.schedules) == 100
    [herd] = coming.findings
    assert herd.summary.startswith(f"At least {herd.size} schedules") and herd.summary.endswith("about 240.")
    assert herd.size_is_at_least and coming.is_partial and herd.free_at is None


@pytest.mark.parametrize(("retries", "free", "until"), [(0, "09:04", "11:59"), (3, "09:11", "11:58")])
async def test_the_free_time_is_clear_of_later_days_and_of_retries(bench, retries, free, until):
    shared = SHARED | {"max_retries": retries}
    crons = {"weekday": "0 9 * * 1-5", "daily": "1 9 * * *", "saturday": "3 9 * * 6", "monthly": "0 12 28 * *"}
    for name, cron in crons.items():
        await bench.declare(name, cron_expression=cron, **shared)
    await measure(bench, "weekday", 130)

    [finding] = (await forecast(bench, 1)).findings
    assert (finding.move, f"{finding.free_at:%H:%M}", f"{finding.free_until:%H:%M}") == ("daily", free, until)
    assert f"to {free} UTC. Any start from then to {until} is clear" in finding.advice


@pytest.mark.parametrize("seed", range(4))
async def test_a_schedule_that_is_moved_to_either_end_of_its_gap_clashes_no_more(bench, seed):
    chance, days = random.Random(seed), {}
    for name in "abcde":
        days[name] = chance.choice(["*", "1-5", "1,6"])
        cron = f"{chance.randrange(5)} {9 if name < 'd' else 10} * * {days[name]}"
        await bench.declare(name, cron_expression=cron, **SHARED | {"max_retries": chance.randrange(4)})
        await measure(bench, name, chance.randrange(300, 400))

    finding = (await forecast(bench, 1)).findings[0]
    retries = (await bench.schedule(finding.move)).spec.max_retries
    for at in (finding.free_at, finding.free_until):
        cron = f"{at.minute} {at.hour} * * {days[finding.move]}"
        await bench.declare(finding.move, cron_expression=cron, **SHARED | {"max_retries": retries})
        assert not [
            each for each in (await forecast(bench, 14)).findings if finding.move in (each.schedule, *each.others)
        ]


async def test_a_count_of_runs_that_were_not_all_followed_is_a_lower_bound(bench):
    for name in ("one", "other"):
        await bench.declare(name, cron_expression="0,20,30 * * * * *", **SHARED)

    [whole], [cut] = (await forecast(bench, 1)).findings, (await forecast(bench, 7)).findings
    assert (whole.count, whole.count_is_at_least, "at least" in whole.summary) == (4320, False, False)
    assert cut.count_is_at_least and "at least 10,100 times" in cut.summary
