"""What happens to occurrences that are found late."""

from collections import Counter

import pytest

from tests.harness.bench import START_MS


def seconds_of(ran):
    return [(sent.delivery.scheduled_ms - START_MS) / 1000 for sent in ran]


async def settle(bench):
    ran = []
    for _ in range(3):
        await bench.plan()
        ran += await bench.run_all()
    return ran


async def test_a_short_outage_runs_the_occurrence_once_late_with_its_nominal_time(bench, clock):
    await bench.declare(cron_expression="1 0 * * *")
    await bench.run_for(55, step=5)

    clock.advance(15)

    assert seconds_of(await settle(bench)) == [60]
    assert await bench.run_for(120, step=10) == []


@pytest.mark.parametrize("first_back", ["planner", "dispatcher"])
@pytest.mark.parametrize("overlap", ["skip", "ordered", "allow"])
@pytest.mark.parametrize(("misfire", "catch_ups"), [("skip", 0), ("latest", 1), ("all", 50)])
async def test_a_long_outage_runs_what_the_rule_says_and_records_the_rest(
    new_bench, clock, misfire, catch_ups, overlap, first_back
):
    bench = await new_bench(keep_schedule_runs=500)
    await bench.declare(every_seconds=1, misfire=misfire, misfire_limit=50, misfire_grace_seconds=1, overlap=overlap)
    await bench.run_for(3)

    clock.advance(150.5)
    ran = await bench.run_all() if first_back == "dispatcher" else []
    ran += await settle(bench)

    # Second 153 is within its grace.
    assert seconds_of(ran) == list(range(153 - catch_ups, 154))
    history = await bench.history()
    assert [run.scheduled_at.timestamp() - START_MS / 1000 for run in history] == list(range(1, 154))
    assert Counter(run.status for run in history) == {"completed": 4 + catch_ups, "missed": 149 - catch_ups}
    assert all(f"misfire is '{misfire}'" in run.reason for run in history if run.status == "missed")
    assert sum(event.name == "missed" for event in await bench.events()) == 149 - catch_ups


async def test_an_outage_of_the_dispatcher_alone_is_judged_once(bench, clock):
    await bench.declare(every_seconds=1, misfire_grace_seconds=1, overlap="allow")
    for _ in range(300):
        await bench.plan()
        clock.advance(1)
    clock.advance(0.5)

    assert sorted(seconds_of(await settle(bench))) == [299, 300]


@pytest.mark.parametrize(("misfire", "catch_ups"), [("latest", [400]), ("skip", []), ("all", [200, 400])])
async def test_an_outage_of_the_executors_alone_is_judged_at_the_claim(bench, clock, misfire, catch_ups):
    await bench.declare(every_seconds=200, misfire=misfire, overlap="allow")
    in_kafka = []
    for _ in range(3):
        clock.advance(195)
        await bench.plan()
        clock.advance(5)
        in_kafka += await bench.dispatch()

    granted = [sent for sent in in_kafka if await bench.claim(sent) is None]
    caught_up = await settle(bench)

    assert seconds_of(granted) == [600]
    assert seconds_of(caught_up) == catch_ups


async def test_under_latest_a_new_occurrence_supersedes_one_that_never_started(bench, clock):
    await bench.declare(every_seconds=10)
    in_kafka = []
    for _ in range(3):
        clock.advance(6)
        await bench.plan()
        clock.advance(4)
        in_kafka += await bench.dispatch()

    assert seconds_of([sent for sent in in_kafka if await bench.claim(sent) is None]) == [30]
    history = await bench.history()
    assert [run.status for run in history] == ["missed", "missed", "processing"]
    assert history[1].reason == f"a run of 'report' fell due before this one had started (job {history[2].job_id})"


async def test_a_key_wait_and_a_retry_never_misfire(bench, clock):
    await bench.submit(key="shared")
    [holder] = await bench.start()
    backoff = {"kind": "fixed", "delay_seconds": 1}
    await bench.declare(cron_expression="1 0 * * *", key="shared", overlap="wait", misfire="skip", backoff=backoff)
    await bench.run_for(3600, step=60)

    await bench.finish(holder)
    await bench.fail(*await bench.start())
    clock.advance(3600)

    assert seconds_of(await settle(bench)) == [60]


async def test_a_month_of_missed_seconds_is_counted_in_full(bench, clock):
    await bench.declare(cron_expression="* * * * * *", misfire="skip", misfire_grace_seconds=1)
    clock.advance(30 * 86_400 + 0.5)
    assert len(await settle(bench)) == 1

    missed = [event.details.get("count", 1) for event in await bench.events() if event.name == "missed"]
    assert sum(missed) == 30 * 86_400 - 1
    assert len(await bench.history()) == 100


@pytest.mark.parametrize("overlap", ["skip", "wait"])
async def test_a_catch_up_that_cannot_start_builds_no_pile(bench, clock, overlap):
    await bench.declare(cron_expression="* * * * *", overlap=overlap)
    clock.advance(200)
    for _ in range(240):
        await bench.plan()
        await bench.dispatch()
        clock.advance(30)

    counts = await bench.counts()
    assert counts.pending - counts.overdue <= 3
