"""Waits and workflows with no servers, and what a handler may do around a wait."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tickwheel import Abort, App, ChildFailed, InvalidInput, Job, Workflow
from tickwheel.testing import LocalJob, LocalWorkflow


def local(handler, **options):
    app = App()
    app.handler("job")(handler)
    app.handler("inverse")(lambda job: 1 / job.payload)
    return LocalJob(app, "job", **options)


def test_sleeps_are_skipped_and_the_handler_replays_as_in_a_cluster():
    lines = []

    def dunning(job: Job):
        lines.append("top")
        job.step("mail", lines.append, "mail")
        job.sleep("grace", timedelta(days=1))
        return job.wait_for("paid", timeout=60), job.wait_for("early"), job.map("kids", "inverse", (1, 2))

    job = local(dunning, signals={"early": None})

    assert job.run() == [None, True, [1, 0.5]]
    assert (job.skipped, lines) == ({"grace": 86_400, "paid": 60}, ["top", "mail", "top", "top", "top"])
    assert [child.payload for child in job.children["kids"]] == [1, 2]


def test_a_wait_that_would_never_end_says_so_and_goes_on_after_the_signal():
    job = local(lambda job: job.wait_for("paid"))

    with pytest.raises(InvalidInput, match="waiting for the signal 'paid' for ever"):
        job.run()
    job.signal("paid", 900)
    assert job.run() == 900


def test_a_failed_child_raises_with_its_own_error_as_the_cause():
    with pytest.raises(ChildFailed, match="the child 'kid' did not complete") as raised:
        local(lambda job: job.call("kid", "inverse", 0)).run()

    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_a_deploy_may_add_and_reorder_steps_of_a_job_that_waits():
    def second_version(job: Job):
        return job.step("new", int, 3), job.wait_for("paid"), job.sleep("grace", 5), job.step("old", int, 0)

    assert local(second_version, steps={"old": 1, "grace": None}, signals={"paid": 2}).run() == [3, 2, None, 1]


def swallows(job: Job, ran):
    try:
        job.sleep("nap", 1)
    except BaseException:
        return "too soon"
    return "slept"


def wraps(job: Job, ran):
    try:
        job.sleep("nap", 1)
    except BaseException as error:
        raise RuntimeError("wrapped") from error
    return "slept"


def cleans_up(job: Job, ran):
    try:
        job.sleep("nap", 1)
        ran.append("after the sleep")
    finally:
        job.step("clean", lambda: ran.append("clean") if ran else 1 / 0)
    return "slept"


async def gathers(job: Job, ran):
    [error] = await asyncio.gather(job.sleep("nap", 1), return_exceptions=True)
    return "too soon" if error else "slept"


async def groups(job: Job, ran):
    async with asyncio.TaskGroup() as group:
        group.create_task(job.sleep("nap", 1))
    return "slept"


@pytest.mark.parametrize("handler", [swallows, wraps, cleans_up, gathers, groups])
def test_nothing_that_a_handler_does_with_the_suspension_ends_its_job(handler):
    assert local(partial(handler, ran=[])).run() == "slept"


def test_a_step_beside_a_wait_runs_to_its_end_once():
    starts = []

    async def slow():
        starts.append(1)
        for _ in range(50):
            await asyncio.sleep(0)
        return "done"

    async def handler(job: Job):
        return await asyncio.gather(job.sleep("nap", 1), job.step("slow", slow))

    assert (local(handler).run(), starts) == ([None, "done"], [1])


async def forgets_await(job: Job):
    job.sleep("nap", 1)


@pytest.mark.parametrize(
    ("handler", "message"),
    [
        (forgets_await, "'nap' was never awaited"),
        (lambda job: [job.sleep("nap", 1) for _ in range(2)], "two steps are named 'nap'"),
        (lambda job: job.step("outer", job.sleep, "nap", 1), "'nap' is inside the step 'outer'"),
        (lambda job: job.sleep("nap", "1h"), "seconds, a timedelta or an aware datetime"),
        (lambda job: job.sleep("nap", float("nan")), "seconds"),
        (lambda job: job.sleep("nap", datetime(2027, 1, 4)), "no UTC offset"),  # noqa: DTZ001
        (lambda job: job.map("kids", "inverse", "abc"), "a list of payloads"),
        (lambda job: job.map("kids", "inverse", range(10_001)), "TICKWHEEL_MAX_WORKFLOW_JOBS"),
        (lambda job: job.call("kid", "inverse", priority=101), "priority"),
    ],
)
def test_a_misused_wait_aborts_and_says_why(handler, message):
    with pytest.raises(Abort, match=message):
        local(handler).run()


async def test_a_time_in_the_past_is_over_at_once():
    job = local(lambda job: job.sleep("nap", datetime(2020, 1, 1, tzinfo=UTC)))

    assert (await job.run_async(), job.skipped) == (None, {"nap": 0})


def test_a_workflow_passes_results_on_skips_after_a_failure_and_is_retried():
    app, divisors = App(), [2, 0]
    app.handler("share")(lambda job: 1 / divisors.pop())
    app.handler("collect")(lambda job: job.results)
    flow = Workflow("flow")
    flow.add("tell", "collect", depends_on="sum", dependency_mode="ended")
    flow.add("sum", "collect", depends_on=[flow.add("share", "share")])
    workflow = LocalWorkflow(app, flow)

    assert workflow.run() == "failed"
    assert workflow.statuses == {"share": "deadletter", "sum": "skipped", "tell": "completed"}
    assert list(workflow.errors) == ["share"]
    assert workflow.run() == "completed"
    assert workflow.results == {"tell": {}, "share": 0.5, "sum": {"share": 0.5}}
