"""Dependencies between jobs outside a workflow."""

import pytest

from tests.harness.bench import TENANT
from tickwheel.errors import Conflict, InvalidInput


async def depend(flows, id, *others, mode=None):
    return await flows.store.dependencies.add(TENANT, id, others, mode)


@pytest.mark.parametrize("has_ended_before", [False, True])
async def test_a_job_starts_after_its_parent_with_its_result(flows, has_ended_before):
    parent_id = await flows.submit()
    [parent] = await flows.start()
    if has_ended_before:
        await flows.complete(parent, 7)
    id = await flows.submit(parent_job_id=parent_id, key=flows.other_shards_key(parent_id))
    if not has_ended_before:
        assert (await flows.running(), (await flows.job(id)).reason) == ({}, "waiting for its dependencies")
        await flows.complete(parent, 7)
    await flows.carry()
    await flows.purge(make_room=True)

    child = (await flows.running())[id]

    assert await flows.results(child) == {parent_id: 7}
    await flows.complete(child)
    assert await flows.keys_left() == set()


async def test_a_parent_that_retention_took_first_skips_the_job(flows):
    parent_id = await flows.submit()
    await flows.run_all()
    id = await flows.submit(parent_job_id=parent_id)
    await flows.purge(make_room=True)
    await flows.carry()

    assert (await flows.job(id)).reason == f"its dependency {parent_id} is no longer kept"


async def test_a_job_waits_for_its_own_time_too(flows, clock):
    id = await flows.submit(parent_job_id=await flows.submit(), delay=60)

    assert id not in await flows.run_out()
    clock.advance(60)
    assert await flows.run_out() == [id]


async def test_a_parent_tells_any_number_of_dependants(flows):
    parent_id = await flows.submit()
    await flows.submit_many([{"type": "job", "parent_job_id": parent_id}] * 1200)
    await flows.complete((await flows.running())[parent_id])
    await flows.carry()

    assert len(await flows.dispatch()) == 1200


async def test_an_added_dependency_voids_a_record_that_is_already_in_kafka(flows):
    id, other = await flows.submit(key="k"), await flows.submit(delay=60)
    [sent] = await flows.dispatch()

    assert (await depend(flows, id, other), await depend(flows, id, other)) == (1, 0)

    assert await flows.claim(sent) is not None
    flows.clock.advance(60)
    assert await flows.run_out() == [other, id]


async def test_a_member_waits_for_its_workflow_and_for_what_was_added(flows):
    flow = await flows.submit_workflow({"name": "a"}, {"name": "b", "depends_on": "a"})
    other = await flows.submit(delay=60)
    await depend(flows, (await flows.members(flow))["b"].id, other)

    assert await flows.run_out() == ["a"]
    flows.clock.advance(60)
    await flows.complete((await flows.running())[other], 1)
    assert await flows.results((await flows.running())["b"]) == {"a": "a", other: 1}


async def test_a_cycle_an_unknown_job_and_a_started_job_are_refused(flows):
    flow = await flows.submit_workflow(
        {"name": "a", "scheduled_at": flows.clock.text(9)}, {"name": "b", "depends_on": "a"}
    )
    a, b = (job.id for job in (await flows.members(flow)).values())
    last, foreign = await flows.submit(parent_job_id=b), await flows.submit(tenant="other")

    for other, message in ((a, "none could ever start"), (last, "none could ever start"), (foreign, "there is no job")):
        with pytest.raises(InvalidInput, match=message):
            await depend(flows, a, other)
    started = await flows.submit()
    await flows.start()
    with pytest.raises(Conflict, match="started"):
        await depend(flows, started, a)
