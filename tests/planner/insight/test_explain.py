import pytest

from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.timing import parse_time, to_ms
from tickwheel_planner.insight.explain_job import explain_job
from tickwheel_planner.insight.explain_schedule import explain_schedule


async def why(bench, id):
    return (await explain_job(bench.store, "default", id)).told()


async def why_at(bench, time=None):
    return (await explain_schedule(bench.store, await bench.schedule(), time and to_ms(parse_time(time)))).told()


async def add_executor(bench, **info):
    usual = {"tenants": ["*"], "queues": ["default"], "types": ["job"], "status": "healthy"}
    await bench.store.members.announce(
        "executor", "worker-1", usual | {"current_jobs": 0, "max_concurrency": 4} | info, 10**9
    )


async def test_a_job_that_went_well_needs_no_advice(bench):
    id = await bench.submit(sla_seconds=60)
    [sent] = await bench.start()
    bench.clock.advance(5)
    assert (await why(bench, id)).summary == "The job has been running on worker-1 for 5 s."

    await bench.finish(sent)
    told = await why(bench, id)
    assert (told.summary, told.causes, told.advice) == ("The job started on time and completed in 5 s.", [], [])
    assert "It met its SLA, with 55 s to spare." in told.details


async def test_the_holder_of_a_key_is_named_during_the_wait_and_after_it(bench):
    await add_executor(bench)
    holder, waiter = await bench.submit(key="db"), await bench.submit(key="db")
    skipped = await bench.submit(key="db", overlap="skip")
    [sent] = await bench.start()
    bench.clock.advance(90)

    told = await why(bench, waiter)
    assert told.summary == "The job has waited 1 min 30 s because a job of type 'job' holds its key 'db'."
    assert (told.causes, told.related_job_ids) == (["key_held"], [holder])

    await bench.finish(sent)
    await bench.run_all()
    told = await why(bench, waiter)
    assert told.summary.startswith("The job started 1 min 30 s late")
    assert (told.causes, told.related_job_ids) == (["late", "key_held"], [holder])
    told = await why(bench, skipped)
    assert told.summary == f"The job was skipped because a job of type 'job' held its key 'db' (job {holder})."
    assert told.related_job_ids == [holder]


@pytest.mark.parametrize(
    ("executor", "queue", "cause", "words"),
    [
        ({"queues": ["other"]}, {}, "queue_unserved", "nothing serves the queue 'default'"),
        ({"types": ["other"]}, {}, "type_parked", "has a handler for the type 'job'"),
        ({"current_jobs": 4}, {}, "executors_full", "4 slots on worker-1"),
        ({}, {"paused_ms": 1}, "queue_paused", "its queue 'default' is paused"),
        ({}, {"rate_limit": 2}, "rate_limited", "a rate limit of 2 a second"),
        ({}, {}, "backlog", "1 job ready to start"),
    ],
)
async def test_what_a_due_job_waits_for(bench, executor, queue, cause, words):
    await add_executor(bench, **executor)
    id = await bench.submit()
    await bench.store.queues.configure("default/default", queue)
    await bench.dispatch()

    told = await why(bench, id)
    assert (told.status, told.causes) == ("pending", [cause])
    assert words in told.summary and told.advice


async def test_a_parked_job_and_one_with_no_dispatcher(bench):
    await add_executor(bench, types=["other"])
    id = await bench.submit()
    assert "no dispatcher is at work" in (await why(bench, id)).summary

    [sent] = await bench.dispatch()
    await bench.claim(sent, Claimer("worker-1", 1000, {"other": True}))
    assert (await why(bench, id)).causes == ["type_parked"]


async def test_lost_leases_and_failures_name_their_executors(bench):
    await add_executor(bench)
    id = await bench.submit(max_retries=1, backoff={"kind": "fixed", "delay_seconds": 600})
    await bench.start()
    bench.clock.advance(31)
    await bench.reclaim()
    bench.claimer = Claimer("worker-2", 1000)
    await bench.fail((await bench.start())[0], "disk full")

    told = await why(bench, id)
    assert told.summary.startswith("The job is to start attempt 3 in 10 min")
    assert told.details[1].startswith("Attempt 1 lost its lease on worker-1 at Mon 2027-01-04 00:00:31 UTC")
    assert told.details[2] == "Attempt 2 failed on worker-2 at Mon 2027-01-04 00:00:31 UTC: disk full."

    bench.clock.advance(600)
    await bench.fail((await bench.start())[0], "disk still full")
    told = await why(bench, id)
    assert told.status == "deadletter" and told.summary.endswith("disk still full.")
    assert f"tickwheel dlq retry {id}" in told.advice[-1]


async def test_an_occurrence_before_during_and_after_a_planners_absence(bench):
    await bench.declare(cron_expression="0 18 * * *", timezone="Asia/Tokyo", misfire="skip")
    time = "2027-01-04T18:00:00+09:00"
    assert (await why_at(bench)).summary == "The schedule 'report' has not been due yet."
    assert (await why_at(bench, time)).status == "upcoming"
    assert (await why_at(bench, "2027-01-03T18:00:00+09:00")).causes == ["before_creation"]

    bench.clock.advance(10 * 3600)
    assert (await why_at(bench)).summary == (
        "The run of 'report' for Mon 2027-01-04 18:00 Asia/Tokyo has no job yet, because no planner is at work."
    )

    await bench.plan()
    told = await why_at(bench, time)
    assert (told.status, told.causes) == ("missed", ["misfire"])
    assert "tickwheel schedules trigger report --at 2027-01-04T09:00:00Z" in told.advice[-1]

    run = await bench.store.schedule_runs.trigger(await bench.schedule(), "tester", to_ms(parse_time(time)))
    await bench.run_all()
    told = await why_at(bench, time)
    assert (told.status, told.job_id, told.causes) == ("completed", run.job_id, ["triggered", "rerun"])


async def test_a_catch_up_is_late_for_want_of_a_planner(bench):
    await bench.declare(cron_expression="0 9 * * *")
    bench.clock.advance(10 * 3600)
    await bench.plan()
    await bench.run_all()

    told = await why_at(bench)
    assert "started 1 h late" in told.summary
    assert told.causes == ["misfire", "late", "no_planner"]


async def test_a_holiday_is_named_on_both_days_of_a_shift(bench):
    calendar = {"holidays": "JP", "on_closed": "next"}
    await bench.declare(cron_expression="0 9 * * MON", timezone="Asia/Tokyo", calendar=calendar)

    holiday = await why_at(bench, "2027-01-11T09:00:00+09:00")
    assert "a holiday in JP" in holiday.summary and "Tue 2027-01-12" in holiday.details[0]
    assert holiday.causes == ["holiday", "shifted"]
    assert "moved here from Mon 2027-01-11 09:00" in (await why_at(bench, "2027-01-12T09:00:00+09:00")).details[0]


async def test_a_short_month_explains_a_skipped_run_and_a_moved_one(bench):
    await bench.declare(cron_expression="0 9 31 * *")
    skipped = await why_at(bench, "2027-02-28T09:00:00Z")
    assert "February 2027 has no day 31, so that run is skipped." in skipped.details
    assert "set on_short_month to last" in skipped.advice[0]

    await bench.declare(cron_expression="0 9 31 * *", on_short_month="last")
    moved = await why_at(bench, "2027-02-28T09:00:00Z")
    assert (moved.status, "short_month" in moved.causes) == ("upcoming", True)
    assert "short_month" not in (await why_at(bench, "2027-03-31T09:00:00Z")).causes


async def test_a_time_that_is_not_due_leads_to_the_nearest_that_is(bench):
    await bench.declare(cron_expression="0 9 * * *")

    told = await why_at(bench, "2027-01-05T09:30:00Z")
    assert (told.status, told.causes) == ("not_due", ["not_a_due_time"])
    assert "--at 2027-01-05T09:00:00Z" in told.advice[0]


async def test_a_pause_explains_a_run_while_it_lasts_and_afterwards(bench):
    await bench.declare(cron_expression="0 9 * * *")
    await bench.set_paused(True)
    bench.clock.advance(10 * 3600)
    assert (await why_at(bench)).summary.endswith("did not happen, because the schedule is paused.")

    await bench.set_paused(False)
    assert "was paused then" in (await why_at(bench, "2027-01-04T09:00:00Z")).summary


async def test_jitter_is_not_lateness_and_either_time_names_the_run(bench, go_to):
    await bench.declare(cron_expression="0 9 * * *", jitter_seconds=3600)
    jittered = bench.clock.text(9 * 3600, ms=(await bench.schedule()).plan.jitter_ms)
    await go_to(jittered)
    [sent] = await bench.run_all()

    for time in ("2027-01-04T09:00:00Z", jittered):
        told = await why_at(bench, time)
        assert told.job_id == sent.id and "started on time" in told.summary


async def test_the_history_explains_a_run_whose_job_is_past_retention(bench, go_to):
    await bench.declare(cron_expression="0 9 * * *")
    for day in (4, 5):
        await go_to(f"2027-01-0{day}T09:00:00Z")
        await bench.run_all()
    bench.clock.advance(2 * 86_400)
    await bench.purge()

    told = await why_at(bench, "2027-01-04T09:00:00Z")
    assert told.status == "completed" and any("past retention" in each for each in told.details)


async def test_a_wait_for_higher_priorities_a_debounce_or_a_keys_rate_is_named(bench):
    await add_executor(bench)
    *_, next_up, last = await bench.submit_many(
        [{"type": "job", "key": "api", "key_rate": 0.5, "overlap": "allow"}] * 3
    )
    await bench.run_all()
    low, debounced = (
        await bench.submit(),
        await bench.submit(key="doc", overlap="debounce", delay=30, max_wait_seconds=60),
    )
    await bench.submit(priority=9)
    await bench.dispatch()

    told = [await why(bench, id) for id in (low, debounced, next_up, last)]
    assert [each.causes for each in told] == [["higher_priority"], ["debounce"], ["key_rate"], ["key_rate"]]
    assert "it has 0, and the highest that waits has 9" in told[0].summary
    assert "waits for a debounce: it is to start in 30 s" in told[1].summary
    assert all("'api' has a key_rate of 0.5 a second" in each.summary for each in told[2:])
