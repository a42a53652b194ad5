"""Sleeps, signals and children."""

import pytest

from tests.harness.bench import TENANT
from tickwheel.errors import Conflict, LeaseLost, TooLarge
from tickwheel_planner.workflow_views import steps_of


async def started(flows, **fields):
    id = await flows.submit(**fields)
    return (await flows.running())[id]


async def test_a_sleep_counts_from_its_first_attempt_and_uses_no_retry(flows, clock):
    sent = await started(flows, max_retries=0, max_lost_leases=0)
    assert await flows.look(sent, "sleep", "nap", ms=60_000) == ("waiting", None)
    await flows.suspend(sent, "sleep:nap")
    job = await flows.job(sent.id)
    assert (job.status, job.reason) == ("scheduled", "waiting for a test")
    with pytest.raises(Conflict, match="middle of a wait"):
        await flows.store.reordering.reschedule(TENANT, sent.id, clock.ms, "tester")

    clock.advance(ms=59_000)
    assert await flows.running() == {}
    clock.advance(ms=1000)
    woken = (await flows.running())[sent.id]

    assert await flows.look(woken, "sleep", "nap", ms=60_000) == ("over", b"null")
    assert (woken.delivery.attempt, woken.delivery.retry_count) == (2, 0)
    with pytest.raises(LeaseLost):
        await flows.look(sent, "sleep", "other", ms=1)

    assert await flows.look(woken, "signal", "unsent", ms=0) == ("over", b"null")
    await flows.finish(woken)
    steps = await steps_of(flows.store, await flows.store.jobs.get(TENANT, sent.id))
    assert {(step.name, step.kind, step.status, step.until) for step in steps} == {
        ("nap", "sleep", "done", None),
        ("unsent", "signal", "done", None),
    }


@pytest.mark.parametrize("moment", ["before its start", "before its look", "before its suspension", "after"])
@pytest.mark.parametrize("times", [{}, {"ms": 60_000}])
async def test_a_signal_is_never_lost_whenever_it_comes(flows, moment, times):
    async def at(now):
        if now == moment:
            assert await flows.signal(id, "paid", 900)

    id = await flows.submit()
    await at("before its start")
    sent = (await flows.running())[id]
    await at("before its look")
    if (look := await flows.look(sent, "signal", "paid", **times)) == ("waiting", None):
        await at("before its suspension")
        await flows.suspend(sent, "signal:paid")
        await at("after")
        sent = (await flows.running())[id]
        look = await flows.look(sent, "signal", "paid", **times)

    assert look == ("over", b"900")
    assert not await flows.signal(id, "paid", 1)
    await flows.complete(sent)
    assert await flows.keys_left() == set()


async def test_a_timeout_stands_though_the_signal_comes_later(flows, clock):
    sent = await started(flows)
    await flows.look(sent, "signal", "paid", ms=1000)
    await flows.suspend(sent, "signal:paid")
    await flows.signal(sent.id, "other")
    assert await flows.running() == {}
    clock.advance(1)
    sent = (await flows.running())[sent.id]

    assert await flows.look(sent, "signal", "paid", ms=1000) == ("over", b"null")
    await flows.signal(sent.id, "paid")
    assert await flows.look(sent, "signal", "paid", ms=1000) == ("over", b"null")


async def test_a_signal_does_not_cut_short_the_backoff_of_a_retry(flows):
    sent = await started(flows)
    await flows.look(sent, "signal", "paid", ms=1000)
    await flows.suspend(sent, "signal:paid")
    flows.clock.advance(1)
    await flows.fail((await flows.running())[sent.id], retry_after=60)

    await flows.signal(sent.id, "paid")

    assert await flows.running() == {}


@pytest.mark.parametrize("times", [{}, {"ms": 60_000}])
@pytest.mark.parametrize("overlap", ["ordered", "wait", "skip", "replace"])
async def test_only_an_ordered_job_keeps_its_key_and_any_waits_for_it_on_waking(flows, overlap, times):
    sent = await started(flows, key="k", overlap=overlap)
    await flows.look(sent, "signal", "go", **times)
    await flows.suspend(sent, "signal:go")
    other_id = await flows.submit(key="k", overlap="wait")
    others = await flows.running()
    assert list(others) == ([] if overlap == "ordered" else [other_id])

    await flows.signal(sent.id, "go")

    if others:
        assert await flows.running() == {}
        await flows.complete(others[other_id])
    assert list(await flows.running()) == [sent.id]


@pytest.mark.parametrize("end_before_suspension", [False, True])
@pytest.mark.parametrize("failing", [(), ("1",)])
async def test_a_parent_wakes_once_all_its_children_have_ended(flows, failing, end_before_suspension):
    parent = await started(flows)
    assert await flows.look(parent, "children", "kids") == ("unstarted", None)
    for _ in range(2):
        await flows.call(parent, {}, {"key": flows.other_shards_key(parent.id)})
    children = await flows.running()
    await flows.complete(children["0"])
    if not end_before_suspension:
        await flows.suspend(parent, "children:kids")
        assert await flows.running() == {}
    await (flows.fail(children["1"], give_up=True) if failing else flows.complete(children["1"]))
    if end_before_suspension:
        await flows.carry()
        await flows.suspend(parent, "children:kids")

    [woken] = (await flows.running()).values()

    state, workflow_id = await flows.look(woken, "children", "kids")
    assert (state, (await flows.workflow(workflow_id)).status) == (
        "children_ended",
        "failed" if failing else "completed",
    )
    await flows.complete(woken)
    assert await flows.keys_left() == set()


async def test_cancelling_a_job_cancels_its_children_and_theirs(flows):
    parent = await started(flows)
    await flows.call(parent, {"key": flows.other_shards_key(parent.id)})
    await flows.suspend(parent, "children:kids")
    child = (await flows.running())["0"]
    await flows.call(child, {})
    await flows.suspend(child, "children:kids")

    await flows.cancel(parent.id)
    await flows.carry()

    assert (await flows.counts()).cancelled == 3
    assert await flows.keys_left() == set()


async def test_a_job_that_was_told_to_stop_is_cancelled_rather_than_suspended(flows):
    sent = await started(flows)
    await flows.look(sent, "signal", "go")
    await flows.cancel(sent.id, force=True)
    await flows.signal(sent.id, "other")

    await flows.suspend(sent, "signal:go")

    assert (await flows.job(sent.id)).reason == "cancelled with the API key tester"
    with pytest.raises(Conflict, match="already ended as cancelled"):
        await flows.signal(sent.id, "go")


async def test_waits_and_signals_are_bounded(new_flows):
    flows = await new_flows(max_waits=2)
    sent = await started(flows)
    for name in "abab":
        await flows.look(sent, "sleep", name, ms=1)
        await flows.signal(sent.id, name)

    for one_more in (flows.look(sent, "signal", "c"), flows.call(sent, {}), flows.signal(sent.id, "c")):
        with pytest.raises(TooLarge, match="TICKWHEEL_MAX_WAITS"):
            await one_more
