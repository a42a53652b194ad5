"""Declared workflows, on a clock that the test moves."""

import pytest

from tests.harness.bench import LEASE_MS, TENANT
from tickwheel.errors import Conflict, InvalidInput, NotFound, TooLarge, Unavailable
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.redis.shards import Shards


def job(name, *needs, **fields):
    return {"name": name, "depends_on": list(needs), **fields}


# The keys put the jobs on both shards.
DIAMOND = [job("a", key="1"), job("b", "a", key="2"), job("c", "a", key="3"), job("d", "b", "c", key="4")]


async def test_a_join_starts_after_all_its_dependencies_and_gets_their_results(flows):
    id = await flows.submit_workflow(*DIAMOND)
    assert (await flows.workflow(id)).status == "pending"
    assert (await flows.counts()).scheduled == 4

    await flows.complete((await flows.running()).pop("a"))
    middle = await flows.running()
    await flows.complete(middle["b"], {"rows": 7})
    assert (await flows.running(), (await flows.workflow(id)).status) == ({}, "running")
    await flows.complete(middle["c"])
    last = (await flows.running())["d"]

    assert await flows.results(last) == {"b": {"rows": 7}, "c": None}
    await flows.complete(last)
    assert (await flows.workflow(id)).status == "completed"
    assert await flows.keys_left() == set()


async def test_a_workflow_on_one_shard_moves_on_with_no_dispatcher_to_carry_messages(flows):
    await flows.submit_workflow(job("a"), job("b", "a"), job("c", "b"))

    assert [sent.delivery.body["member"] for sent in await flows.run_all()] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("mode", "failing", "ending"),
    [
        ("all", ["a"], "skipped"),
        ("any", ["a"], "completed"),
        ("any", ["a", "b"], "skipped"),
        ("ended", ["a", "b"], "completed"),
    ],
)
async def test_the_mode_decides_what_a_failure_means(flows, mode, failing, ending):
    id = await flows.submit_workflow(
        job("a"), job("b", key="k"), job("c", "a", "b", dependency_mode=mode), job("d", "c")
    )

    await flows.run_out(failing)

    members = await flows.members(id)
    assert (members["c"].status, members["d"].status, (await flows.workflow(id)).status) == (ending, ending, "failed")
    if ending == "skipped":
        assert "'a' was dead-lettered" in members["c"].reason
        assert members["d"].reason == "its dependency 'c' was skipped"


async def test_any_starts_with_the_first_to_complete_and_only_once(flows):
    await flows.submit_workflow(job("a"), job("b"), job("c", "a", "b", dependency_mode="any"))
    first = await flows.running()

    await flows.complete(first["b"], 2)
    joined = (await flows.running())["c"]
    assert await flows.results(joined) == {"b": 2}
    await flows.complete(joined)
    await flows.complete(first["a"])

    assert await flows.running() == {}


async def by_cancel(flows, id):
    await flows.cancel(id)


async def by_expiry(flows, _):
    flows.clock.advance(61)
    await flows.reclaim()


async def by_lost_lease(flows, _):
    await flows.start()
    flows.clock.advance(ms=LEASE_MS)
    await flows.reclaim()


async def by_overlap(flows, _):
    flows.clock.advance(-1)
    await flows.submit(key="k")
    await flows.start()
    flows.clock.advance(1)
    await flows.start()


async def by_deleting_its_queue(flows, _):
    await flows.store.queue_deletion._removal.remove_jobs(f"{TENANT}/first", {"reason": "its queue was deleted"})


@pytest.mark.parametrize("end", [by_cancel, by_expiry, by_lost_lease, by_overlap, by_deleting_its_queue])
async def test_no_join_is_left_hanging_however_its_dependency_ends(flows, clock, end):
    options = {"key": "k", "overlap": "skip", "max_lost_leases": 0, "expires_at": clock.text(60), "queue_name": "first"}
    id = await flows.submit_workflow(job("a", **options), job("b", "a"))
    first = (await flows.members(id))["a"].id
    child = await flows.submit(parent_job_id=first, key=flows.other_shards_key(first))
    await flows.carry()

    await end(flows, first)

    assert ((await flows.endings(id))["b"], (await flows.workflow(id)).status) == ("skipped", "failed")
    assert await flows.statuses(child) == ["skipped"]
    assert first in (await flows.job(child)).reason


async def test_results_outlive_the_jobs_that_made_them(flows, clock):
    await flows.submit_workflow(job("a"), job("b", "a", scheduled_at=clock.text(3 * 86_400)))
    await flows.run_out()
    clock.advance(3 * 86_400)
    await flows.purge()
    await flows.store.workflows.apply_retention(0), await flows.store.workflows.apply_retention(1)

    assert (await flows.counts()).completed == 0
    assert await flows.results((await flows.running())["b"]) == {"a": "a"}


@pytest.mark.parametrize("is_purged", [False, True])
async def test_a_retry_runs_what_failed_or_was_skipped_and_keeps_the_rest(flows, is_purged):
    id = await flows.submit_workflow(*DIAMOND)
    await flows.run_out(failing=["c"])
    before = await flows.members(id)
    if is_purged:
        await flows.store.jobs.act_on_dead_letters(TENANT, [before["c"].id], "purge", "tester")
        await flows.purge(make_room=True)

    await flows.change(id, "retry")

    with pytest.raises(Conflict, match="still running"):
        await flows.change(id, "retry")
    await flows.complete((await flows.running()).pop("c"), "again")
    last = (await flows.running())["d"]
    assert (last.id, await flows.results(last)) == (before["d"].id, {"b": "b", "c": "again"})
    await flows.complete(last)
    assert (await flows.workflow(id)).status == "completed"
    with pytest.raises(Conflict, match="already ended as completed"):
        await flows.change(id, "retry")


async def test_a_dead_letter_that_is_retried_alone_counts_and_is_not_run_a_third_time(flows):
    id = await flows.submit_workflow(job("a"), job("b", "a"))
    await flows.run_out(failing=["a"])
    await flows.store.jobs.act_on_dead_letters(TENANT, [(await flows.members(id))["a"].id], "retry", "tester")
    assert await flows.run_out() == ["a"]

    await flows.change(id, "retry")

    assert await flows.run_out() == ["b"]


async def test_a_cancel_stops_running_jobs_and_the_workflow_ends_when_they_have(flows):
    id = await flows.submit_workflow(*DIAMOND, job("tell", "d", dependency_mode="ended"))
    first = (await flows.running())["a"]

    await flows.change(id, "cancel")

    assert ((await flows.workflow(id)).status, await flows.renew(first)) == ("running", "stop")
    await flows.finish(first, outcomes.interrupted("stopped", "it was cancelled"))
    assert (set((await flows.endings(id)).values()), (await flows.workflow(id)).status) == ({"cancelled"}, "cancelled")
    await flows.change(id, "cancel")
    await flows.change(id, "retry")
    assert len(await flows.run_out()) == 5


async def test_a_wide_fan_out_is_cut_into_scripts_and_joins_once(flows):
    parts = [job(f"part-{n}", "first", key=f"k{n}" if n % 10 == 0 else None) for n in range(2500)]
    id = await flows.submit_workflow(job("first"), *parts, job("last", *(part["name"] for part in parts)))
    assert (await flows.counts()).scheduled == 2502

    await flows.finish((await flows.start())[0])
    assert 0 < len(await flows.dispatch()) < 1500
    await flows.carry()
    taken = await flows.dispatch() and []
    while more := await flows.take(limit=1000):
        taken += more
        for shard in flows.shards:
            batch = [each for each in more if each.id[20:23] == f"{shard:03x}"]
            await flows.store.attempts.finish(
                shard, [each.id for each in batch], [each.lease for each in batch], [True] * len(batch)
            )
        await flows.carry()

    assert len(taken) == 2500
    [last] = await flows.start()
    assert len(await flows.results(last)) == 2500
    await flows.finish(last)
    assert (await flows.store.workflows.get(TENANT, id)).status == "completed"


async def test_a_submit_that_is_cut_off_starts_nothing_and_leaves_only_what_expires(flows, monkeypatch):
    run = Shards.run_durably

    async def cut_off(shards, script, shard, /, **args):
        if script == "workflows/put" and args["parts"][0]["is_last"]:
            raise Unavailable("cut off")
        return await run(shards, script, shard, **args)

    monkeypatch.setattr(Shards, "run_durably", cut_off)
    with pytest.raises(Unavailable):
        await flows.submit_workflow(*(job(str(n)) for n in range(1500)))

    assert (await flows.running(), (await flows.counts()).unfinished) == ({}, 0)
    redis = flows.store.shards.redis
    [key] = await redis.keys(f"{flows.store.settings.namespace}:*workflow*")
    assert await redis.ttl(key) > 0


async def test_an_idempotency_key_gives_the_same_workflow_until_it_has_ended_and_lapsed(flows, clock):
    id = await flows.submit_workflow(job("a"), idempotency_key="night")
    clock.advance(2 * 86_400)

    assert await flows.submit_workflow(job("a"), idempotency_key="night") == id
    with pytest.raises(Conflict, match="another name"):
        await flows.submit_workflow(job("a"), idempotency_key="night", name="other")
    assert await flows.run_out() == ["a"]
    assert await flows.submit_workflow(job("a"), idempotency_key="night") != id


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ([job("a", "b"), job("b", "c"), job("c", "a")], "cycle.*'a' needs 'b' needs 'c' needs 'a'"),
        ([job("a", "a")], "cycle"),
        ([job("extract"), job("b", "extrct")], "'b' depends on 'extrct'.*did you mean 'extract'"),
        ([job("a"), job("a")], "two are named 'a'"),
        ([{}], "jobs.0: name"),
        ([job("a"), job("b", priority=101)], "the job 'b': priority"),
        ([job("a", idempotency_key="k")], "only a whole workflow"),
        ([job("a", key="k", overlap="debounce")], "debounced"),
        ([job("a"), job("b", payload="x" * 300_000)], "the job 'b': payload is"),
        ([job(str(n)) for n in range(51)], "TICKWHEEL_MAX_WORKFLOW_JOBS"),
        ([job(str(n), *map(str, range(n))) for n in range(40)], "780 dependencies"),
    ],
)
async def test_a_bad_workflow_is_refused_by_name_with_nothing_stored(new_flows, jobs, message):
    flows = await new_flows(max_workflow_jobs=50)
    before = await flows.redis_keys()

    with pytest.raises(InvalidInput, match=message):
        await flows.submit_workflow(*jobs)

    assert await flows.redis_keys() == before


async def test_results_past_the_limit_are_refused(new_flows):
    flows = await new_flows(max_results_bytes=5)
    await flows.submit_workflow(job("a"), job("b", "a"))
    await flows.complete((await flows.running())["a"], "too long")

    with pytest.raises(TooLarge, match="TICKWHEEL_MAX_RESULTS_BYTES"):
        await flows.results((await flows.running())["b"])


async def test_retention_keeps_failed_workflows_longer_and_caps_the_rest(new_flows, clock):
    flows = await new_flows(shards=1, keep_finished_jobs=2)
    failed, *completed = [await flows.submit_workflow(job(name)) for name in "xabc"]
    await flows.run_out(failing="x")

    assert await flows.store.workflows.apply_retention(0) == 1
    clock.advance(86_400)
    assert await flows.store.workflows.apply_retention(0) == 2
    assert list(await flows.store.workflows.headers([failed, *completed])) == [failed]


async def test_another_tenant_can_neither_see_nor_change_a_workflow(flows):
    id = await flows.submit_workflow(job("a"))

    with pytest.raises(NotFound):
        await flows.store.workflows.get("other", id)
    with pytest.raises(NotFound):
        await flows.store.workflows.change("other", id, "cancel", "tester")


async def test_lists_are_newest_first_across_pages_and_shards(flows):
    ids = [await flows.submit_workflow(job("a")) for _ in range(45)]

    listed = [position.id async for position in await flows.store.workflows.newest(TENANT, ["running"], None)]

    assert listed == sorted(ids, reverse=True)
