"""What producers, handlers and schedules could otherwise make grow without end."""

import secrets

import pytest

from tests.harness.bench import TENANT
from tickwheel import Abort, App
from tickwheel.errors import RateLimited, TooLarge, Unavailable
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.jobs.new_job import new_job
from tickwheel.internal.store.jobs.submission import Request
from tickwheel.testing import LocalJob
from tickwheel_planner.planning import Planning


async def test_the_work_of_a_claim_does_not_follow_the_number_of_parked_types(new_bench, own_redis):
    bench = await new_bench(redis_url=own_redis.url, shards=1)
    ids = await bench.submit_many({"type": f"type-{n}"} for n in range(500))
    await bench.dispatch()
    assert await bench.take(claimer=Claimer("old", 30_000, {"other": True}), limit=1000) == []
    redis, due_by = bench.store.shards.redis, {"default/default": bench.clock.ms}

    await redis.config_resetstat()
    assert (await bench.store.attempts.find_claimable(due_by, bench.claimer, True)).overdue
    calls = await redis.info("commandstats")
    assert calls["cmdstat_zrange"]["calls"] < 100
    assert "cmdstat_smembers" not in calls

    taken = await bench.take(claimer=Claimer("new", 30_000, {"type-7": True, "type-400": True}))
    assert {sent.id for sent in taken} == {ids[7], ids[400]}
    while more := await bench.take():
        taken += more
    assert sorted(sent.id for sent in taken) == ids


async def test_no_step_starts_past_the_limit_and_running_ones_get_as_much_again(new_bench):
    bench = await new_bench(shards=1, max_steps_bytes=2000)
    await bench.submit()
    [sent] = await bench.start()
    result = b'"%b"' % (b"x" * 933)

    async def step(name, result=None):
        return await bench.store.attempts.step(0, sent.id, sent.lease, name, result)

    await step("a", result)
    await step("a", result)
    assert await step("b") is None
    await step("b", result)
    with pytest.raises(TooLarge, match="TICKWHEEL_MAX_STEPS_BYTES"):
        await step("c")

    # Steps that come from a backup have no recorded size.
    [key] = await bench.store.shards.redis.keys(f"*:steps:{sent.id}")
    await bench.store.shards.redis.hdel(key, "")
    assert [await step("c", result), await step("d", result)] == [result, result]
    with pytest.raises(TooLarge):
        await step("e", b"1")
    assert await step("a") == result


def test_a_handler_is_aborted_before_the_work_of_a_step_that_has_no_room():
    app, started = App(), []

    @app.handler("hoard")
    def hoard(job):
        for number in range(100):
            job.step(f"page-{number}", lambda: started.append(1) or "x" * 250_000)

    with pytest.raises(Abort, match=r"'page-68' was not started.*TICKWHEEL_MAX_STEPS_BYTES"):
        LocalJob(app, "hoard").run()
    assert len(started) == 68


async def test_a_tenant_with_too_many_request_keys_is_refused_and_none_is_forgotten(new_bench, clock):
    bench = await new_bench(shards=1, max_request_keys_bytes=2000)
    await bench.declare(every_seconds=3600)

    async def submit(name, tenant=TENANT):
        job = new_job(tenant, validate_job({}), bench.store.settings)
        [verdict] = await bench.store.submission.submit([job], Request(name, "body"))
        return verdict.id

    names = [secrets.token_hex(16) for _ in range(10)]
    ids = [await submit(name) for name in names[:9]]
    with pytest.raises(RateLimited, match="TICKWHEEL_MAX_REQUEST_KEYS_BYTES"):
        await submit(names[9])
    with pytest.raises(RateLimited):
        await bench.store.schedule_runs.trigger(await bench.schedule(), "tester", request=names[9])

    assert [await submit(name) for name in names[:9]] == ids
    await submit(secrets.token_hex(16), "other")
    await bench.submit()
    clock.advance(600)
    assert await submit(names[9]) not in ids


async def test_schedules_wait_for_a_full_outbox_and_then_account_for_every_time(new_bench, clock):
    bench = await new_bench(shards=1, max_unrelayed_events=10)
    await bench.declare(every_seconds=1, misfire="skip", misfire_grace_seconds=1)
    planning, ran = Planning(bench.store, lambda: bench.shards), []
    for _ in range(80):
        assert await planning.run_once() > 0
        clock.advance(1)
        ran += await bench.run_all()

    with pytest.raises(Unavailable, match="TICKWHEEL_MAX_UNRELAYED_EVENTS"):
        await bench.store.schedule_runs.trigger(await bench.schedule(), "tester")
    # The jobs that had been made ahead still ran.
    assert 10 <= len(await bench.events()) <= 21

    clock.advance(2)
    await planning.run_once()
    ran += await bench.run_all()
    statuses = [run.status for run in await bench.history() if run.status != "scheduled"]
    assert (len(statuses), statuses.count("completed")) == (82, len(ran))
    assert statuses.count("missed") >= 60
