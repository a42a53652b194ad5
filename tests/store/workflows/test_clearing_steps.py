"""What a retry and a completion do to a job's steps, waits and children."""

import random

import pytest

from tests.harness.bench import TENANT
from tests.harness.redis_values import read_data
from tests.store.machine.layout import read_shards
from tickwheel.internal.store.ids import shard_of
from tickwheel_planner.workflow_views import steps_of


async def started(flows, **fields):
    id = await flows.submit(**fields)
    return (await flows.running())[id]


async def record(flows, sent, name, result=b"1"):
    return await flows.store.attempts.step(shard_of(sent.id), sent.id, sent.lease, name, result)


async def retry(flows, id, clear_steps=None):
    assert await flows.store.jobs.act_on_dead_letters(TENANT, [id], "retry", "tester", clear_steps) == [id]


async def die_and_retry(flows, sent, clear_steps):
    await flows.fail(sent, give_up=True)
    await retry(flows, sent.id, clear_steps)
    return (await flows.running())[sent.id]


async def shown(flows, id):
    steps = await steps_of(flows.store, await flows.store.jobs.get(TENANT, id))
    return {step.name: (step.status, step.result) for step in steps}


@pytest.mark.parametrize("clear_steps", ["all", ["over", "open"]])
async def test_a_cleared_sleep_starts_afresh_whether_or_not_it_was_over(flows, clock, clear_steps):
    sent = await started(flows)
    assert await flows.look(sent, "sleep", "over", ms=0) == ("over", b"null")
    await flows.look(sent, "sleep", "open", ms=1000)
    clock.advance(5)

    sent = await die_and_retry(flows, sent, clear_steps)

    assert [await flows.look(sent, "sleep", name, ms=1000) for name in ("over", "open")] == [("waiting", None)] * 2


@pytest.mark.parametrize("clear_steps", ["all", ["read", "late", "late"]])
async def test_a_cleared_signal_can_be_sent_again_and_an_unread_one_is_kept(flows, clear_steps):
    sent = await started(flows)
    await flows.signal(sent.id, "read", "bad")
    await flows.look(sent, "signal", "read")
    await flows.look(sent, "signal", "late", ms=0)
    for name in ("late", "early"):
        await flows.signal(sent.id, name, 7)

    sent = await die_and_retry(flows, sent, clear_steps)

    assert await shown(flows, sent.id) == {"late": ("sent", 7), "early": ("sent", 7)}
    assert await flows.look(sent, "signal", "read") == ("waiting", None)
    assert await flows.signal(sent.id, "read", "good")
    assert await flows.look(sent, "signal", "read") == ("over", b'"good"')
    sent = await die_and_retry(flows, sent, ["early"])
    assert await shown(flows, sent.id) == {"read": ("done", "good"), "late": ("sent", 7)}


async def test_clearing_gives_back_the_room_that_steps_waits_and_signals_took(new_flows):
    flows, chance = await new_flows(max_waits=3, max_steps_bytes=600), random.Random(19)
    sent = await started(flows)
    for _ in range(12):
        await flows.signal(sent.id, "paid", "x" * 200)
        assert (
            (await flows.look(sent, "signal", "paid"))[0] == (await flows.look(sent, "sleep", "nap", ms=0))[0] == "over"
        )
        assert await flows.look(sent, "sleep", "long", ms=10**6) == ("waiting", None)
        await record(flows, sent, "work", b'"%b"' % (b"x" * 100))
        names = chance.sample(["paid", "nap", "long", "work"], chance.randint(0, 4))

        sent = await die_and_retry(flows, sent, names or "all")

        assert (await shown(flows, sent.id)).keys() == (
            {"paid", "nap", "long", "work"} - set(names) if names else set()
        )
        for shard in await read_shards(flows.store):
            shard.check()


@pytest.mark.parametrize("clear_steps", ["all", ["kids"]])
async def test_cleared_children_are_cancelled_and_others_take_their_place(flows, clear_steps):
    parent = await started(flows)
    await flows.call(parent, {}, {"scheduled_at": flows.clock.text(60), "key": flows.other_shards_key(parent.id)})
    await flows.complete(first := (await flows.running())["0"])

    parent = await die_and_retry(flows, parent, clear_steps)

    assert await flows.look(parent, "children", "kids") == ("unstarted", None)
    await flows.call(parent, {})
    await flows.complete(second := (await flows.running())["0"])
    assert (second.id != first.id, (await flows.counts()).cancelled) == (True, 1)
    await flows.complete(parent)
    assert await flows.keys_left() == set()


@pytest.mark.parametrize("whose_retry", ["its own", "its workflow's"])
async def test_a_retry_runs_again_just_the_children_that_a_member_died_of(flows, whose_retry):
    id = await flows.submit_workflow({"name": "parent"})
    parent = (await flows.running())["parent"]
    await flows.call(parent, {}, name="caught")
    await flows.run_out(failing=["0"])
    await flows.call(parent, {}, {"key": flows.other_shards_key(parent.id)})
    await flows.run_out(failing=["1"])
    await flows.fail(parent, give_up=True, failed_waits=["kids"])
    await flows.carry()

    await (retry(flows, parent.id) if whose_retry == "its own" else flows.change(id, "retry"))

    [parent] = [sent for sent in await flows.start() if sent.id == parent.id]
    assert await flows.look(parent, "children", "kids") == ("waiting", None), "though no message has been carried"
    assert await flows.run_out() == ["1"]
    assert await shown(flows, parent.id) == {"caught": ("failed", None), "kids": ("done", None)}


async def test_a_completed_job_keeps_the_names_of_its_steps_and_no_copy_of_any_result(flows):
    dependency = await started(flows)
    id = await flows.submit(parent_job_id=dependency.id)
    await flows.complete(dependency, "marker")
    sent = (await flows.running())[id]
    await record(flows, sent, "work", b'"marker"')
    for name in ("read", "unread"):
        await flows.signal(id, name, "marker")
    await flows.look(sent, "signal", "read")
    await flows.call(sent, *[{}] * 501)
    children = list((await flows.running()).values())
    outcome = {"kind": "completed", "result": b'"marker"'}
    await flows.store.attempts.finish(
        shard_of(id), [each.id for each in children], [each.lease for each in children], [outcome] * 501
    )
    await flows.carry()
    await record(flows, sent, "kids", b'["marker"]')

    await flows.complete(sent)
    await flows.carry()

    assert {key.partition("}:")[2] for key, _, value in await read_data(flows.store) if "marker" in repr(value)} == {
        "results"
    }
    assert await shown(flows, id) == dict.fromkeys(("work", "read", "kids"), ("done", None)) | {
        "unread": ("sent", None)
    }
    assert not await flows.signal(id, "read")
    assert await flows.keys_left() == set()


@pytest.mark.parametrize(("steps", "names_kept"), [(100, 100), (101, 0)])
async def test_a_completed_job_keeps_only_so_many_names(flows, steps, names_kept):
    sent = await started(flows)
    for number in range(steps):
        await record(flows, sent, str(number))

    await flows.complete(sent)

    assert len(await shown(flows, sent.id)) == names_kept
