"""Backups carry workflows, waits and signals, into any number of shards."""

import pytest

from tests.harness.bench import TENANT
from tests.store.backup.test_backup import load, save


@pytest.fixture(params=[(4, 4), (4, 3), (2, 5)], ids=str)
async def moving(request, new_flows, tmp_path):
    """The first bench, and what backs it up and returns the second, with the new id of each job that changed."""
    old, new = [await new_flows(shards=shards) for shards in request.param]

    async def move():
        await save(old, tmp_path / "backup")
        assert b'"tickwheel_backup":2' in (tmp_path / "backup").read_bytes()
        return new, await load(new, tmp_path / "backup")

    return old, move


async def test_a_workflow_goes_on_from_where_it_was(moving):
    old, move = moving
    parts = [{"name": f"p{n}", "depends_on": "a", "key": f"k{n}" if n % 2 else None} for n in range(8)]
    join = {"name": "z", "depends_on": [part["name"] for part in parts], "key": "z"}
    await old.submit_workflow({"name": "a"}, *parts, join, idempotency_key="night")
    await old.complete((await old.running())["a"])
    running = await old.running()
    for n in range(4):
        await old.complete(running[f"p{n}"], n)
    await old.fail(running["p4"], give_up=True)

    new, _ = await move()

    assert sorted(await new.run_out()) == ["p5", "p6", "p7"]
    [id] = [position.id async for position in await new.store.workflows.newest(TENANT, ["failed"], None)]
    await new.change(id, "retry")
    await new.complete((await new.running())["p4"], 4)
    last = (await new.running())["z"]
    assert list((await new.results(last)).values()) == [0, 1, 2, 3, 4, "p5", "p6", "p7"]
    await new.complete(last)
    assert (await new.workflow(id)).status == "completed"
    assert await new.keys_left() == set()


async def test_waits_signals_children_and_dependencies_go_on(moving):
    old, move = moving
    ids = [await old.submit(key=f"k{n}") for n in range(3)]
    sleeper, listener, parent = map((await old.running()).get, ids)
    ids.append(await old.submit(parent_job_id=parent.id, key="follower"))
    await old.look(sleeper, "sleep", "nap", ms=60_000)
    await old.suspend(sleeper, "sleep:nap")
    await old.signal(sleeper.id, "early", {"cents": 900})
    await old.look(listener, "signal", "go")
    await old.suspend(listener, "signal:go")
    await old.call(parent, {}, {"key": "child"})
    await old.suspend(parent, "children:kids")

    new, changed = await move()

    sleeper_id, listener_id, parent_id, follower_id = (changed.get(id, id) for id in ids)
    running = await new.running()
    assert await new.look(running[listener_id], "signal", "go") == ("waiting", None)
    assert await new.look(running[parent_id], "children", "kids") == ("waiting", None)
    await new.suspend(running[parent_id], "children:kids")
    await new.complete(running["0"]), await new.complete(running["1"])
    assert await new.run_out() == [parent_id, follower_id]
    new.clock.advance(60)
    woken = (await new.running())[sleeper_id]
    assert await new.look(woken, "sleep", "nap", ms=60_000) == ("over", b"null")
    assert await new.look(woken, "signal", "early") == ("over", b'{"cents":900}')


async def test_a_schedules_workflow_goes_on_and_still_holds_its_key(moving):
    old, move = moving
    await old.declare(cron_expression="* * * * *", workflow=[{"name": "a"}, {"name": "b", "depends_on": "a"}])
    await old.run_for(60)
    await old.complete((await old.running())["a"])

    new, _ = await move()

    last = (await new.running())["b"]
    assert await new.run_for(60) == []
    await new.complete(last)
    await new.carry()
    assert [run.status for run in await new.history()] == ["completed", "skipped"]
