"""The five overlap rules, and everything that must free a key."""

import pytest

from tests.harness.bench import LEASE_MS, TENANT
from tickwheel.internal.model import outcomes

IN_A_MINUTE = {"kind": "fixed", "delay_seconds": 60}


async def started(bench):
    return [sent.id for sent in await bench.start()]


async def test_skip_records_the_job_that_caused_it(bench):
    holder = await bench.submit(key="k")
    await bench.start()
    skipped = await bench.submit(key="k", overlap="skip")

    assert await started(bench) == []
    job = await bench.job(skipped)
    assert (job.status, job.reason) == ("skipped", f"a job of type 'job' held its key 'k' (job {holder})")
    [event] = await bench.events()
    assert (event.name, event.job_id, event.details["caused_by"]) == ("skipped", skipped, holder)


async def test_a_key_is_taken_when_the_job_falls_due_so_an_executor_outage_builds_no_pile(bench, clock):
    ids = [await bench.submit(key="k", overlap="skip", delay=seconds) for seconds in (1, 2, 3)]
    clock.advance(3)
    await bench.dispatch()
    assert await bench.statuses(*ids) == ["pending", "skipped", "skipped"]


async def test_skip_judges_first_attempts_only(bench, clock):
    retrying = await bench.submit(key="k", overlap="skip", backoff=IN_A_MINUTE)
    await bench.fail(*await bench.start())
    await bench.submit(key="k")
    [other] = await bench.start()

    clock.advance(60)
    assert await started(bench) == []
    assert (await bench.job(retrying)).reason == "waiting for the key 'k'"
    await bench.finish(other)
    assert await started(bench) == [retrying]


async def test_wait_frees_the_key_between_retries(bench):
    _, second = [await bench.submit(key="k", backoff=IN_A_MINUTE) for _ in range(2)]
    await bench.fail(*await bench.start())
    assert await started(bench) == [second]


async def test_ordered_keeps_the_key_through_retries_and_lost_leases(bench, clock):
    first, second = [await bench.submit(key="k", overlap="ordered", backoff=IN_A_MINUTE) for _ in range(2)]
    await bench.fail(*await bench.start())
    assert await started(bench) == []

    clock.advance(60)
    assert await started(bench) == [first]
    clock.advance(ms=LEASE_MS)
    await bench.reclaim()
    assert [sent.id for sent in await bench.run_all()] == [first, second]


async def test_order_is_by_due_time_and_then_arrival_whatever_the_queue(bench, clock):
    plan = [("z", 2), ("a", 2), ("z", 1), ("m", 2), ("a", 3), ("z", 2)]
    jobs = [
        {"key": "k", "overlap": "ordered", "queue_name": queue, "scheduled_at": clock.text(at)} for queue, at in plan
    ]
    ids = await bench.submit_many(jobs)
    clock.advance(10)
    assert [ids.index(sent.id) for sent in await bench.run_all()] == [2, 0, 1, 3, 5, 4]


async def test_replace_stops_the_holder_and_starts_only_when_it_has(bench):
    await bench.submit(key="k")
    [holder] = await bench.start()
    waiter = await bench.submit(key="k")
    overtaken, latest = [await bench.submit(key="k", overlap="replace") for _ in range(2)]

    assert await started(bench) == []
    assert await bench.renew(holder) == "stop"
    await bench.finish(holder, outcomes.interrupted("stopped", "told to"))

    assert [sent.id for sent in await bench.run_all()] == [latest, waiter]
    assert await bench.statuses(holder.id, overtaken) == ["cancelled", "cancelled"]
    assert (await bench.job(holder.id)).reason == f"a job of type 'job' replaced it (job {overtaken})"


async def test_replace_cancels_a_holder_that_has_not_started_at_once(bench):
    await bench.submit(key="k")
    [old] = await bench.dispatch()
    new = await bench.submit(key="k", overlap="replace")
    assert await started(bench) == [new]
    assert await bench.claim(old) is not None
    assert await bench.statuses(old.id) == ["cancelled"]


async def test_allow_takes_no_key(bench):
    ids = [await bench.submit(key="k", overlap=overlap) for overlap in ("allow", "skip", "allow")]
    assert sorted(await started(bench)) == ids


async def test_the_smallest_limit_among_the_holders_and_the_newcomer_counts(bench):
    wide, narrow, behind = [await bench.submit(key="k", key_limit=limit) for limit in (3, 1, 3)]
    for expected in (wide, narrow, behind):
        [only] = await bench.start()
        assert only.id == expected
        await bench.finish(only)


async def test_tenants_do_not_share_keys(bench):
    ids = [await bench.submit(key="k", tenant=tenant) for tenant in ("a", "b")]
    assert sorted(await started(bench)) == sorted(ids)


@pytest.mark.parametrize("overlap", ["wait", "ordered"])
@pytest.mark.parametrize("ending", ["kill", "last retry", "cancel", "cancel then kill", "lost reply"])
async def test_a_lock_never_sticks(bench, clock, ending, overlap):
    await bench.submit(key="k", overlap=overlap, max_retries=0, max_lost_leases=0)
    waiter, _ = [await bench.submit(key="k", overlap=overlap) for _ in range(2)]
    [holder] = await bench.start()

    if ending.startswith("cancel"):
        await bench.cancel(holder.id, force=True)
        assert await started(bench) == []
    if ending.endswith("kill"):
        clock.advance(ms=LEASE_MS)
        await bench.reclaim()
    elif ending == "cancel":
        await bench.finish(holder, outcomes.interrupted("stopped", "told to"))
    elif ending == "last retry":
        await bench.fail(holder)
    else:
        assert [await bench.finish(holder), await bench.finish(holder)] == [None, "repeat"]

    assert await started(bench) == [waiter]


async def test_a_holder_that_expires_or_is_cancelled_unstarted_frees_its_key(bench, clock):
    expiring = await bench.submit(key="k", expires_at=clock.text(5))
    cancelled, last = [await bench.submit(key="k") for _ in range(2)]
    await bench.dispatch()

    clock.advance(5)
    await bench.reclaim()
    assert await bench.statuses(expiring) == ["pending"]
    clock.advance(ms=1)
    await bench.reclaim()
    await bench.cancel(cancelled)

    assert await bench.statuses(expiring, cancelled) == ["skipped", "cancelled"]
    assert await started(bench) == [last]


async def test_a_key_tells_its_holders_and_due_waiters(bench, clock):
    holder, *waiters = [await bench.submit(key="k") for _ in range(3)]
    await bench.submit(key="k", delay=60)
    await bench.dispatch()

    assert await bench.store.keys.held(TENANT) == ["k"]
    assert await bench.store.keys.read(TENANT, "k") == ({holder: clock.ms}, waiters, 2)


async def test_jobs_of_a_key_keep_their_order_of_arrival_when_the_clock_steps_back(bench, clock):
    ids = []
    for step in (-600, 5, -1, 700, 0):
        ids.append(await bench.submit(key="k", overlap="ordered"))
        clock.advance(step)

    assert [sent.id for sent in await bench.run_all()] == ids


async def test_every_stretch_of_a_line_can_be_read(bench):
    await bench.submit(key="k")
    await bench.start()
    await bench.submit(key="k", delay=60)
    waiters = [await bench.submit(key="k", priority=priority) for priority in (5, 0, 0, -1, -1)]
    await bench.dispatch()

    for skip in range(7):
        for count in range(7):
            assert (await bench.store.keys.read(TENANT, "k", count, skip))[1:] == (waiters[skip : skip + count], 5)
