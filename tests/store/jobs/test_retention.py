"""What is kept, for how long, and that nothing is left behind."""

import pytest

from tests.harness.bench import TENANT
from tickwheel.errors import Conflict, NotFound, SetupError, Unavailable
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.ids import new_lease_id, shard_of
from tickwheel_cli.local import RedisServer

DAY = 86_400
CROWD = 10_000
# What a namespace holds however little is in it.
FIXTURES = {"meta", "lanes", "outbox", "unsent", "owner:dispatcher", "table:format", "table:tenants", "table:queues"}


async def test_finished_jobs_are_kept_a_day_and_dead_letters_thirty(bench, clock):
    done, dead = await bench.submit_many([{}, {"max_retries": 0}])
    first, second = await bench.start()
    await bench.finish(first)
    await bench.fail(second)

    for id, seconds in ((done, DAY), (dead, 29 * DAY)):
        clock.advance(seconds, ms=-1)
        await bench.purge()
        await bench.job(id)
        clock.advance(ms=1)
        await bench.purge()
        with pytest.raises(NotFound):
            await bench.job(id)


async def test_the_cap_takes_the_oldest_and_spares_a_quiet_queue(new_bench, clock):
    bench = await new_bench(shards=1, keep_finished_jobs=100)
    quiet = await bench.submit(queue_name="quiet")
    await bench.run_all()
    clock.advance(1)
    busy = await bench.submit_many([{}] * 1300)
    await bench.dispatch()
    while taken := await bench.take(limit=500):
        await bench.store.attempts.finish(
            0, [each.id for each in taken], [each.lease for each in taken], [True] * len(taken)
        )

    await bench.purge()

    assert set(await bench.store.jobs.read(TENANT, [quiet, *busy], brief=True)) == {quiet, *busy[200:]}


async def test_no_key_is_left_once_jobs_of_every_kind_have_passed_retention(bench, clock):
    await bench.declare(every_seconds=1, overlap="wait", sla_seconds=1)
    await bench.submit_many(
        {
            "key": f"k{n % 3}" if n % 2 else None,
            "overlap": "skip" if n % 4 == 1 else None,
            "max_retries": n % 2,
            **extra,
        }
        for n, extra in enumerate(
            [{}, {"sla_seconds": 5}, {"expires_at": clock.text(30)}, {"scheduled_at": clock.text(3)}] * 6
        )
    )
    await bench.cancel(await bench.submit(delay=500, key="k0"))
    for second in range(60):
        await bench.plan()
        clock.advance(1)
        for sent in await bench.start():
            await bench.store.attempts.step(shard_of(sent.id), sent.id, sent.lease, "step", b"1")
            await (bench.fail(sent) if second < 4 else bench.finish(sent))
    await bench.store.schedule_edits.delete(TENANT, "report", "tester")
    await bench.run_all()

    clock.advance(31 * DAY)
    await bench.reclaim()
    await bench.purge()
    await bench.dispatch()

    # The tombstone expires by Redis's own clock, which this test does not move.
    assert {key for key in await bench.redis_keys() if not key.startswith("tombstone:")} <= FIXTURES


async def test_redis_returns_to_its_keys_and_memory_once_a_crowd_has_passed_retention(new_bench, clock, tmp_path):
    failure = outcomes.failed({}, 0, "it broke", give_up=True)

    async def run_and_forget(count):
        for first in range(0, count, 5000):
            numbers = range(first, min(first + 5000, count))
            await bench.submit_many({"payload": n, "key": None if n % 4 else f"key-{n}"} for n in numbers)
        await bench.dispatch()
        for shard in bench.shards:
            for lease in iter(new_lease_id, None):
                taken = await bench.store.attempts.claim_direct(
                    shard,
                    "default/default",
                    bench.claimer,
                    lease,
                    limit=1000,
                    due_by=clock.ms,
                    may_take_quarantined=True,
                )
                if not (ids := [each.id for each in taken.deliveries]):
                    break
                endings = [True if each.body["payload"] % 10 else failure for each in taken.deliveries]
                await bench.store.attempts.finish(shard, ids, [lease] * len(ids), endings)
        assert (await bench.counts())[:5] == (0, 0, 0, count * 0.9, count * 0.1)
        peak = await stored_bytes()
        clock.advance(31 * DAY)
        await bench.reclaim()
        await bench.purge()
        await bench.events()
        return peak

    async def stored_bytes():
        return (await bench.store.shards.redis.info("memory"))["used_memory_dataset"]

    with RedisServer(tmp_path, options={"appendonly": "no"}) as redis:
        bench = await new_bench(redis_url=redis.url)
        await run_and_forget(1000)
        baseline = await stored_bytes()

        peak = await run_and_forget(CROWD)

        # The records of direct claims expire by Redis's own clock, which this test does not move.
        await bench.store.shards.redis.delete(*await bench.store.shards.redis.keys("*:grant:*"))
        assert await bench.redis_keys() <= FIXTURES
        assert await stored_bytes() - baseline < (peak - baseline) / 20


async def test_a_schedule_keeps_its_latest_job_and_the_outcomes_of_the_others(bench, clock):
    await bench.declare(every_seconds=10)
    ran = await bench.run_for(30, step=10)
    await bench.set_paused(True)
    before = await bench.history()

    clock.advance(2 * DAY)
    await bench.purge()

    assert list(await bench.store.jobs.read(TENANT, [sent.id for sent in ran])) == [ran[-1].id]
    assert await bench.history() == before


async def test_an_idempotency_key_holds_for_a_day_or_while_its_job_is_unfinished(bench, clock):
    first = await bench.submit(idempotency_key="invoice-7", delay=2 * DAY)
    with pytest.raises(Conflict, match="another type or queue"):
        await bench.submit("other", idempotency_key="invoice-7")
    assert await bench.submit(idempotency_key="invoice-7", tenant="other", delay=9 * DAY) != first

    clock.advance(2 * DAY)
    assert await bench.submit(idempotency_key="invoice-7") == first
    await bench.run_all()
    second = await bench.submit(idempotency_key="invoice-7")
    assert second != first

    await bench.run_all()
    await bench.purge(make_room=True)
    clock.advance(DAY, ms=-1)
    assert await bench.submit(idempotency_key="invoice-7") == second
    clock.advance(ms=1)
    assert await bench.submit(idempotency_key="invoice-7") != second


async def test_a_full_outbox_refuses_new_jobs_and_drops_no_event(new_bench):
    bench = await new_bench(shards=1, max_unrelayed_events=3)
    await bench.submit_many([{}] * 5)
    await bench.run_all()

    with pytest.raises(Unavailable, match="TICKWHEEL_MAX_UNRELAYED_EVENTS"):
        await bench.submit()
    assert len(await bench.events()) == 5
    await bench.submit()


async def test_a_service_that_disagrees_about_the_format_or_the_shards_refuses_to_start(bench, new_bench):
    namespace = bench.store.settings.namespace
    with pytest.raises(SetupError, match=r"has 2 shards, but TICKWHEEL_SHARDS is 3.*docs/backup\.md"):
        await new_bench(namespace=namespace, shards=3)

    await Table(bench.store.shards, "format").update("format", lambda row: row | {"version": 3})
    with pytest.raises(SetupError, match="has format 3, and this release reads formats up to 2"):
        await new_bench(namespace=namespace)
