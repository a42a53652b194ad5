"""Workflows and waits where they meet repeats, retries and schedules."""

import pytest

from tests.harness.redis_values import comparable, read_data
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.workflows import new_workflow


@pytest.mark.parametrize("part", [0, 1], ids=["a middle part", "the last part"])
async def test_a_part_that_arrives_again_leaves_a_started_workflow_alone(flows, monkeypatch, part):
    shards, calls = flows.store.shards, []
    run_durably = shards.run_durably

    async def noting(script, shard, /, **args):
        if script == "workflows/put" and "id" in args["parts"][0]:
            calls.append((shard, args))
        return await run_durably(script, shard, **args)

    monkeypatch.setattr(new_workflow, "_BYTES_IN_A_PART", 1)
    monkeypatch.setattr(shards, "run_durably", noting)
    id = await flows.submit_workflow({"name": "a"}, {"name": "b", "depends_on": "a"}, {"name": "c"})
    running = await flows.running()
    await flows.fail(running["c"], give_up=True)
    await flows.complete(running["a"])
    before = await stored(flows, id)

    await run_durably("workflows/put", calls[part][0], **calls[part][1])

    assert await stored(flows, id) == before
    assert await flows.run_out() == ["b"]


async def stored(flows, id):
    """Return a workflow's hash, and when it expires."""
    [(key, fields)] = comparable(
        row for row in await read_data(flows.store) if row[0].endswith(f"workflow:{id}")
    ).items()
    return fields, await flows.store.shards.redis.pttl(key)


@pytest.mark.parametrize("child_stops_after_the_retry", [False, True])
async def test_a_retry_runs_the_children_that_the_cancel_had_ended(flows, child_stops_after_the_retry):
    id = await flows.submit_workflow({"name": "parent"})
    parent = (await flows.running())["parent"]
    await flows.call(parent, {}, {"key": flows.other_shards_key(parent.id)})
    await flows.suspend(parent, "children:kids")
    children = await flows.running()
    await flows.complete(children["0"])
    await flows.change(id, "cancel")
    await flows.carry()
    stopped = outcomes.interrupted("stopped", "it was cancelled")
    if not child_stops_after_the_retry:
        await flows.finish(children["1"], stopped)
        await flows.carry()

    await flows.change(id, "retry")

    if child_stops_after_the_retry:
        await flows.finish(children["1"], stopped)
    again = await flows.running()
    assert again.keys() == {"parent", "1"}
    assert await flows.look(again["parent"], "children", "kids") == ("waiting", None)
    await flows.suspend(again["parent"], "children:kids")
    await flows.complete(again["1"])
    parent = (await flows.running())["parent"]
    _, kids = await flows.look(parent, "children", "kids")
    assert (await flows.workflow(kids)).status == "completed"
    await flows.complete(parent)
    assert await flows.keys_left() == set()


async def test_a_retry_leaves_children_that_an_operator_cancelled(flows):
    id = await flows.submit_workflow({"name": "parent"})
    parent = (await flows.running())["parent"]
    await flows.call(parent, {})
    await flows.change((await flows.store.waits.read(parent.id, "children:"))["kids"].decode(), "cancel")
    await flows.suspend(parent, "children:kids")
    await flows.change(id, "cancel")

    await flows.change(id, "retry")

    assert list(await flows.running()) == ["parent"]


async def test_a_signalled_run_that_its_schedule_takes_back_leaves_nothing(flows, clock):
    await flows.declare(cron_expression="* * * * *", type="job")
    clock.advance(59)
    await flows.plan()
    [id] = [flat[0].decode() for key, _, flat in await read_data(flows.store) if key.endswith("}:states")]
    await flows.signal(id, "go")

    await flows.set_paused(True)

    assert await flows.store.jobs.read_states([id]) == {}
    assert [key for key in await flows.redis_keys() if id in key] == []
