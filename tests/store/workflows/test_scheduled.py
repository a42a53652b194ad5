"""Workflows that a schedule starts."""

import pytest

from tickwheel.errors import InvalidInput
from tickwheel.internal.model import outcomes
from tickwheel.internal.timing.schedule_spec import validate_schedule

JOBS = [
    {"name": "a", "type": "job", "payload": {"by": "{{schedule}}"}},
    {"name": "b", "type": "job", "depends_on": ["a"], "key": "other"},
]


async def next_minute(flows):
    flows.clock.advance(59)
    await flows.plan()
    flows.clock.advance(1)
    return await flows.running()


async def history(flows):
    return [run.status for run in await flows.history()]


async def test_skip_covers_the_whole_workflow(flows):
    await flows.declare(cron_expression="* * * * *", workflow={"jobs": JOBS})
    first = (await next_minute(flows))["a"]
    assert first.delivery.body["payload"] == {"by": "report"}
    await flows.complete(first)
    last = (await flows.running())["b"]

    assert await next_minute(flows) == {}
    await flows.complete(last)
    assert list(await next_minute(flows)) == ["a"]
    assert await history(flows) == ["completed", "skipped", "scheduled"]


async def test_replace_waits_until_the_old_workflow_has_stopped(flows):
    await flows.declare(cron_expression="* * * * *", workflow=JOBS, overlap="replace")
    first = (await next_minute(flows))["a"]

    assert (await next_minute(flows), await flows.renew(first)) == ({}, "stop")
    await flows.finish(first, outcomes.interrupted("stopped", "it was cancelled"))

    assert list(await flows.running()) == ["a"]
    assert await history(flows) == ["cancelled", "scheduled"]


async def test_a_retry_waits_for_the_schedules_key_and_mends_the_run(flows):
    await flows.declare(cron_expression="* * * * *", workflow=JOBS)
    first = (await next_minute(flows))["a"]
    await flows.complete(first)
    await flows.run_out(failing=["b"])
    id, second = first.delivery.body["workflow_id"], (await next_minute(flows))["a"]
    assert await history(flows) == ["deadletter", "scheduled"]

    await flows.change(id, "retry")

    assert (await flows.running(), (await flows.workflow(id)).status) == ({}, "pending")
    await flows.complete(second)
    assert await flows.run_out() == ["b", "b"]
    assert (await history(flows), (await flows.workflow(id)).status) == (["completed"] * 2, "completed")


@pytest.mark.parametrize("becomes_a_workflow", [False, True])
async def test_an_edit_between_a_job_and_a_workflow_reaches_the_run_that_is_due(flows, clock, becomes_a_workflow):
    versions = [{"workflow": JOBS}, {"type": "job"}][:: -1 if becomes_a_workflow else 1]
    await flows.declare(cron_expression="* * * * *", **versions[0])
    clock.advance(59)
    await flows.plan()
    clock.advance(1)
    await flows.dispatch()

    await flows.declare(cron_expression="* * * * *", **versions[1])

    assert len(await flows.run_out()) == (2 if becomes_a_workflow else 1)
    assert await history(flows) == ["completed"]


async def test_a_workflow_that_cannot_be_made_dead_letters_its_run(new_flows):
    flows = await new_flows(max_workflow_jobs=1)
    await flows.declare(cron_expression="* * * * *", workflow=JOBS)

    assert await next_minute(flows) == {}
    assert "TICKWHEEL_MAX_WORKFLOW_JOBS" in (await flows.history())[0].reason


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"workflow": JOBS[1:]}, "workflow: the job 'b' depends on 'a'"),
        ({"workflow": JOBS, "type": "job"}, "type: has no effect beside workflow"),
        ({"workflow": [{"name": "a", "key": "report"}]}, "the schedule's own key"),
        ({"workflow": [{"name": "a", "expires_at": "2027-01-04T09:00:00Z"}]}, "fixed time"),
        ({"workflow": "nightly"}, "workflow"),
    ],
)
def test_a_bad_workflow_is_refused_when_it_is_declared(fields, message):
    with pytest.raises(InvalidInput, match=message):
        validate_schedule({"name": "report", "every_seconds": 60, **fields})
