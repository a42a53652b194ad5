"""Occurrences that meet their key, triggers and backfills."""

import pytest

from tests.harness.bench import START_MS
from tickwheel.errors import Conflict, InvalidInput
from tickwheel.internal.timing.schedule_spec import validate_schedule

DAY_MS = 86_400_000


async def hold_first_run(bench, **fields):
    await bench.declare(every_seconds=1, **fields)
    await bench.plan()
    bench.clock.advance(1)
    [holder] = await bench.start()
    return holder


@pytest.mark.parametrize(
    ("overlap", "statuses"),
    [("skip", ["skipped"] * 3), ("wait", ["pending", "skipped", "skipped"]), ("ordered", ["pending"] * 3)],
)
async def test_occurrences_behind_a_running_one(bench, overlap, statuses):
    await hold_first_run(bench, overlap=overlap)
    assert await bench.run_for(3) == []
    assert [run.status for run in await bench.history()] == ["processing", *statuses]


async def test_a_trigger_obeys_the_key_and_is_safe_to_repeat(bench, clock):
    holder = await hold_first_run(bench)
    runs = bench.store.schedule_runs

    skipped = await runs.trigger(await bench.schedule(), "tester")
    assert (await bench.job(skipped.job_id)).reason == f"a run of 'report' held its key 'report' (job {holder.id})"

    await bench.finish(holder)
    await bench.set_paused(True)
    first, repeat = [await runs.trigger(await bench.schedule(), "tester", request="once") for _ in range(2)]
    assert first == repeat
    assert [sent.id for sent in await bench.run_all()] == [first.job_id]


async def test_a_rerun_has_the_payload_and_idempotency_key_of_its_nominal_time(bench, clock):
    template = {"day": "{{local_date}}", "at": "{{scheduled_at}}", "other": "{{left alone}}"}
    await bench.declare(cron_expression="1 9 * * *", timezone="Asia/Tokyo", payload_template=template)
    [first] = await bench.run_for(60, step=5)
    clock.advance(3600)

    await bench.store.schedule_runs.trigger(await bench.schedule(), "tester", first.delivery.scheduled_ms)

    [again] = await bench.run_all()
    assert again.delivery.body["payload"] == {
        "day": "2027-01-04",
        "at": "2027-01-04T00:01:00Z",
        "other": "{{left alone}}",
    }
    assert (
        again.delivery.idempotency_key
        == first.delivery.idempotency_key
        == f"{(await bench.schedule()).id}:2027-01-04T00:01:00Z"
    )
    with pytest.raises(InvalidInput, match="cannot be in the future"):
        await bench.store.schedule_runs.trigger(await bench.schedule(), "tester", clock.ms + 5000)


async def backfill(bench, from_ms, to_ms, force=False):
    return await bench.store.schedule_runs.backfill(await bench.schedule(), from_ms, to_ms, force, "tester")


async def test_a_backfill_runs_oldest_first_one_at_a_time_and_causes_no_skip(bench, clock):
    await bench.declare(cron_expression="1 0 * * *")
    await backfill(bench, START_MS - 3 * DAY_MS, START_MS)
    [running] = await bench.start()
    assert await bench.run_for(600, step=30) == []

    await bench.finish(running)
    ran = [running, *await bench.run_all()]

    assert [(sent.delivery.scheduled_ms - START_MS) // DAY_MS for sent in ran] == [-3, -2, -1, 0]


async def test_a_backfill_leaves_out_what_is_completed_or_under_way_unless_forced(bench, clock):
    await bench.declare(every_seconds=10, max_retries=0, overlap="allow")
    for finish in (bench.finish, bench.fail, None):
        await bench.run_for(9)
        clock.advance(1)
        [sent] = await bench.start()
        if finish:
            await finish(sent)

    made = await backfill(bench, START_MS - 10_000, clock.ms + DAY_MS)
    assert [(run.scheduled_ms - START_MS, bool(run.job_id)) for run in made] == [
        (-10_000, True),
        (0, True),
        (10_000, False),
        (20_000, True),
        (30_000, False),
    ]
    assert not any(run.job_id for run in await backfill(bench, START_MS - 10_000, clock.ms))
    assert all(run.job_id for run in await backfill(bench, START_MS - 10_000, clock.ms, force=True))


async def test_a_backfill_refuses_times_that_have_left_the_history_unless_forced(new_bench, clock):
    bench = await new_bench(keep_schedule_runs=3)
    await bench.declare(every_seconds=1)
    await bench.run_for(20)

    with pytest.raises(Conflict, match="have left the history"):
        await backfill(bench, START_MS + 1000, START_MS + 2000)
    assert len(await backfill(bench, START_MS + 1000, START_MS + 2000, force=True)) == 2
    with pytest.raises(InvalidInput, match="at most 1,000 runs"):
        await backfill(bench, START_MS - DAY_MS, START_MS, force=True)


async def test_a_calendar_moves_the_run_and_the_template_knows_both_dates(bench, clock):
    # 11 January 2027 is Coming of Age Day.
    await bench.declare(
        cron_expression="0 9 11 * *",
        timezone="Asia/Tokyo",
        calendar={"holidays": "JP", "on_closed": "next"},
        payload_template="{{unshifted_date}} on {{local_date}}",
    )
    ran = await bench.run_for(10 * 86_400, step=86_400)
    clock.advance(1)
    await bench.plan()
    assert [sent.delivery.body["payload"] for sent in ran + await bench.run_all()] == ["2027-01-11 on 2027-01-12"]


def test_a_mistyped_placeholder_gets_a_warning_and_other_braces_do_not():
    template = {"day": "{{localdate}}", "at": "{{ scheduled_at }}", "fine": ["{{local_date}}", "Dear {{name}}"]}
    assert validate_schedule({"name": "report", "every_seconds": 1, "payload_template": template}).warnings() == [
        "{{localdate}} in payload_template is not filled in; did you mean {{local_date}}?",
        "{{ scheduled_at }} in payload_template is not filled in; did you mean {{scheduled_at}}?",
    ]
