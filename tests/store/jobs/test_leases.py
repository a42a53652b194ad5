"""Leases, parking, releases and a queue's mode."""

from tests.harness.bench import LEASE_MS, TENANT
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.attempts import DROPPED, PAUSED, Claimer

QUEUE_ID = f"{TENANT}/default"


async def lose_leases(bench):
    bench.clock.advance(ms=LEASE_MS)
    return await bench.reclaim()


async def test_a_renewed_lease_is_not_reclaimed(bench, clock):
    await bench.submit()
    [sent] = await bench.start()
    for _ in range(10):
        clock.advance(ms=LEASE_MS - 1)
        assert await bench.reclaim() == 0
        assert await bench.renew(sent) is None
    assert await lose_leases(bench) == 1


async def test_a_delay_far_longer_than_the_lease_is_one_run(bench, clock):
    await bench.submit(delay=3650 * 86_400)
    clock.advance(3650 * 86_400 - 1)
    assert (await bench.reclaim(), await bench.start(), await bench.take()) == (0, [], [])
    clock.advance(1)
    assert len(await bench.run_all()) == 1


async def test_after_redis_was_away_executors_get_one_renewal_period(bench, clock):
    await bench.submit_many([{}, {}])
    alive, dead = await bench.start()
    await bench.reclaim(longest_gap_ms=LEASE_MS)

    clock.advance(600)
    assert await bench.reclaim(longest_gap_ms=LEASE_MS) == 0
    clock.advance(ms=LEASE_MS // 3 - 1)
    assert await bench.reclaim(longest_gap_ms=LEASE_MS) == 0
    assert await bench.renew(alive) is None
    clock.advance(ms=1)
    assert await bench.reclaim(longest_gap_ms=LEASE_MS) == 1
    assert await bench.statuses(alive.id, dead.id) == ["processing", "pending"]


async def test_after_two_lost_leases_jobs_run_one_at_a_time_and_past_the_limit_are_dead_lettered(new_bench):
    bench = await new_bench(shards=1)
    poison, good = await bench.submit_many([{"max_lost_leases": 2}] * 2)
    for _ in range(2):
        assert len(await bench.start()) == 2
        await lose_leases(bench)

    assert await bench.start() == await bench.take(may_take_quarantined=False) == []
    assert [sent.id for sent in await bench.take()] == [poison]
    await lose_leases(bench)
    await bench.finish(*await bench.take())

    assert await bench.statuses(poison, good) == ["deadletter", "completed"]
    assert (await bench.job(poison)).reason == "lost its lease 3 times, last on worker-1, and max_lost_leases is 2"


async def test_a_release_costs_nothing_unless_reruns_are_forbidden(bench):
    free, once_only = await bench.submit_many([{"max_retries": 0}, {"max_lost_leases": 0}])
    for sent in await bench.start():
        await bench.finish(sent, outcomes.interrupted("released", "draining"))

    assert [sent.id for sent in await bench.run_all()] == [free]
    job = await bench.job(free)
    assert (job.attempt, job.retry_count, job.lost_leases) == (2, 0, 0)
    assert "forbids a rerun" in (await bench.job(once_only)).reason


async def test_an_unknown_type_is_parked_for_an_executor_that_knows_it(bench):
    old, new = Claimer("old", LEASE_MS, {"a": True}), Claimer("new", LEASE_MS, {"b": True})
    id = await bench.submit("b")
    [sent] = await bench.dispatch()

    assert await bench.claim(sent, old) == DROPPED
    job = await bench.job(id)
    assert (job.status, job.attempt) == ("pending", 0)
    assert "parked" in job.reason
    assert (await bench.store.attempts.find_claimable({QUEUE_ID: 0}, old, True)).overdue == []
    assert [shard for _, shard, _ in (await bench.store.attempts.find_claimable({QUEUE_ID: 0}, new, True)).overdue] == [
        shard_of(id)
    ]
    assert [sent.id for sent in await bench.take(claimer=new)] == [id]


async def test_a_repeated_take_returns_the_same_jobs(bench, clock):
    ids = await bench.submit_many([{}] * 4)
    await bench.dispatch()
    for _ in range(2):
        taken = await bench.store.attempts.claim_direct(
            shard_of(ids[0]), QUEUE_ID, bench.claimer, "lease", limit=2, due_by=clock.ms, may_take_quarantined=False
        )
        assert [(each.id, each.attempt) for each in taken.deliveries] == [(ids[0], 1), (ids[1], 1)]


async def test_a_record_on_another_queue_claims_nothing(bench):
    await bench.submit()
    [sent] = await bench.dispatch()
    sent.queue_id = "intruder/default"
    assert await bench.claim(sent) == DROPPED


async def test_a_job_that_has_started_no_longer_expires(bench, clock):
    fields = {"expires_at": clock.text(5), "backoff": {"kind": "fixed", "delay_seconds": 10}}
    started, too_late = await bench.submit_many([fields] * 2)
    first, second = await bench.dispatch()
    await bench.claim(first)
    await bench.fail(first)

    clock.advance(10)
    assert await bench.claim(second) == DROPPED
    await bench.reclaim()
    await bench.run_all()
    assert await bench.statuses(started, too_late) == ["completed", "skipped"]


async def test_a_pause_holds_for_records_already_sent(bench):
    await bench.submit()
    [sent] = await bench.dispatch()

    await bench.store.queues.configure(QUEUE_ID, {"paused_ms": 1})
    assert await bench.claim(sent) == PAUSED
    assert await bench.take() == []

    await bench.store.queues.configure(QUEUE_ID, {"paused_ms": None})
    assert await bench.claim(sent) is None


async def test_a_rate_limit_holds_across_shards_and_ways_of_claiming(bench, clock):
    await bench.submit_many([{}] * 1000)
    waiting = await bench.dispatch()
    await bench.store.queues.configure(QUEUE_ID, {"rate_limit": 10})

    started = 0
    for tick in range(100):
        clock.advance(ms=50)
        started += len(await bench.take(limit=5)) if tick % 4 else await bench.claim(waiting.pop()) is None
    assert 49 <= started <= 51


async def test_one_long_lease_does_not_put_off_the_reclaim_of_short_ones(new_bench, clock):
    bench = await new_bench(shards=1)
    await bench.submit_many([{}, {}])
    short, long = await bench.dispatch()
    await bench.claim(short)
    await bench.claim(long, Claimer("patient", 3_600_000))

    clock.advance(ms=LEASE_MS)
    assert await bench.reclaim(longest_gap_ms=20_000) == 0
    clock.advance(15)
    assert await bench.reclaim(longest_gap_ms=20_000) == 1


async def test_a_record_and_its_copy_in_one_claim_start_one_attempt(bench):
    await bench.submit()
    [sent] = await bench.dispatch()
    claim = shard_of(sent.id), sent.queue_id, bench.claimer, "lease", [sent.delivery] * 2
    for _ in ("first try", "repeat after a lost reply"):
        assert await bench.store.attempts.claim_delivered(*claim) == {1: DROPPED}
