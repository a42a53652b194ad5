"""Clearing steps, running children again and postponing, with no servers."""

import asyncio
from contextlib import suppress

import pytest

from tickwheel import Abort, App, ChildFailed, InvalidInput, Job, Retry, Workflow
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.failures import describe_failure
from tickwheel.testing import LocalJob, LocalWorkflow

app = App()


@app.handler("flaky")
def flaky(job: Job):
    if job.attempt <= job.payload:
        raise ValueError("not yet")
    return job.attempt


@app.handler("polls")
def polls(job: Job):
    if job.attempt <= job.payload:
        raise Retry(after=60, counts=False)
    return [job.attempt, job.tags, job.max_retries]


@app.handler("everything")
async def everything(job: Job):
    await job.sleep("nap", 5)
    first, signal = await job.step("work", lambda: job.attempt), await job.wait_for("paid", timeout=1)
    return [first, signal, await job.call("child", "polls", 1, tags=["a"], max_retries=0)]


@app.handler("parent")
def parent(job: Job):
    with suppress(ChildFailed):
        return job.call("caught", "flaky", 1)
    try:
        return job.map("kids", "flaky", [0, 1])
    except ChildFailed as error:
        raise Abort("a child failed") from error


def test_steps_and_waits_are_cleared_by_name_or_all_together():
    job = LocalJob(app, "everything", signals={"paid": "bad"})
    assert job.run() == [2, "bad", [2, ["a"], 0]]
    [child] = job.children["child"]
    with pytest.raises(InvalidInput, match="'wrok': unknown step; did you mean 'work'"):
        job.retry(clear_steps=["paid", "wrok"])
    assert len(job.steps) == 4

    job.retry(clear_steps=["work", "paid"])
    job.signal("paid", "good")
    assert (job.run()[:2], job.children["child"]) == ([4, "good"], [child])

    job.retry(clear_steps=True)
    assert (job.steps, job.skipped, job.children) == ({}, {}, {})
    assert (job.run()[1], job.skipped, job.children["child"] != [child]) == (None, {"nap": 5, "paid": 1}, True)


@pytest.mark.parametrize("run", [LocalJob.run, lambda job: asyncio.run(job.run_async())])
def test_only_a_retry_runs_failed_children_again_and_only_those_that_the_job_died_of(run):
    job = LocalJob(app, "parent")
    for _ in range(2):
        with pytest.raises(Abort):
            run(job)

    job.retry()

    assert run(job) == [1, 2]


def test_a_workflows_second_run_retries_children_and_a_postponed_member_comes_back():
    flow = Workflow("flow")
    flow.add("parent", "parent")
    flow.add("polls", "polls", 2, tags={"customer": 7})
    run = LocalWorkflow(app, flow)

    assert [run.run(), run.run()] == ["failed", "completed"]
    assert run.results == {"parent": [1, 2], "polls": [3, {"customer": 7}, 3]}
    flow.add("endless", "polls", 10**9)
    with pytest.raises(InvalidInput, match="postponed 1,000 times"):
        LocalWorkflow(app, flow).run()


def test_a_test_sees_the_postponement_and_gives_tags_and_max_retries():
    job = LocalJob(app, "polls", 1, tags=("a",), max_retries=0)
    with pytest.raises(Retry) as caught:
        job.run()

    assert (caught.value.after, caught.value.counts, job.run()) == (60, False, [2, ["a"], 0])
    assert LocalJob(app, "polls", 0).run() == [1, None, 3]
    with pytest.raises(InvalidInput, match="max_retries"):
        LocalJob(app, "polls", max_retries=-1)


@pytest.mark.parametrize(
    ("others", "kind"),
    [([], "postponed"), ([Retry(counts=False)], "postponed"), ([Retry()], "failed"), ([ValueError()], "failed")],
)
def test_tasks_postpone_their_job_only_if_none_of_them_failed(others, kind):
    message, details = describe_failure(ExceptionGroup("tasks", [Retry(counts=False), *others]))
    job = {"backoff": {"kind": "fixed", "delay_seconds": 7}}

    outcome = outcomes.failed(job, 0, message, **details)

    assert (outcome["kind"], outcome["retry_ms"]) == (kind, 7000)
