"""Jobs that go through a transition in one call, as a group or not, must still each get their own answer."""

import json
import random
from collections import defaultdict

import msgpack
import pytest

from tickwheel.internal.model import outcomes
from tickwheel.internal.store.ids import shard_of, shard_prefix
from tickwheel.internal.store.jobs.attempts import DROPPED, PAUSED, Claimer
from tickwheel_dispatcher.audit_records import audit_records

QUEUE_ID = "default/default"


@pytest.fixture
async def group(bench):
    ids = await bench.submit_many([{"type": "job", "payload": n} for n in range(6)])
    deliveries = [sent.delivery for sent in await bench.dispatch()]
    assert [(each.id, each.body["payload"]) for each in deliveries] == list(zip(ids, range(6), strict=True))
    assert len({shard_of(id) for id in ids}) == 1
    return deliveries


async def claim(bench, deliveries, lease="lease", claimer=None):
    return await bench.store.attempts.claim_delivered(
        shard_of(deliveries[0].id), QUEUE_ID, claimer or bench.claimer, lease, deliveries
    )


async def finish(bench, deliveries, leases, outcomes):
    return await bench.store.attempts.finish(
        shard_of(deliveries[0].id), [each.id for each in deliveries], leases, outcomes
    )


async def statuses(bench, deliveries):
    return await bench.statuses(*(each.id for each in deliveries))


async def test_a_stale_record_and_a_repeated_one_are_dropped_from_a_group(bench, group):
    group[2].dispatch += 1

    assert await claim(bench, [*group, group[4]]) == {2: DROPPED, 6: DROPPED}
    assert await statuses(bench, group) == ["processing"] * 2 + ["pending"] + ["processing"] * 3


async def test_a_refusal_reaches_every_job_of_a_group(bench, group):
    await claim(bench, group[:3])
    assert await claim(bench, group, "another") == dict.fromkeys(range(3), DROPPED)


async def test_a_pause_holds_every_job_of_a_group(bench, group):
    await bench.store.queues.configure(QUEUE_ID, {"paused_ms": bench.clock.ms})
    assert await claim(bench, group) == dict.fromkeys(range(6), PAUSED)


async def test_every_job_of_a_group_of_an_unknown_type_is_parked(bench, group):
    await claim(bench, group, claimer=Claimer("old", 30_000, {"other": True}))
    assert sorted(each.id for each in await bench.take()) == [each.id for each in group]


async def test_parked_jobs_that_are_alike_all_leave_their_set(bench, group):
    await claim(bench, group, claimer=Claimer("old", 30_000, {"other": True}))
    assert [each.id for _ in range(3) for each in await bench.take(limit=2)] == [each.id for each in group]
    assert not [key for key in await bench.redis_keys() if key.startswith(("shelf", "shelves"))]


async def test_each_job_of_a_group_ends_by_its_own_outcome_and_lease(bench, group):
    await claim(bench, group)
    ends = [True, True, outcomes.failed({}, 0, "no use", give_up=True), True, True, True, True]
    leases = ["lease"] * 3 + ["stale"] + ["lease"] * 3

    assert await finish(bench, [*group, group[5]], leases, ends) == {3: "lost", 6: "repeat"}
    assert await statuses(bench, group) == ["completed"] * 2 + ["deadletter", "processing"] + ["completed"] * 2


async def test_each_job_of_a_group_has_its_own_event_and_leaves_nothing_behind(bench, group):
    await bench.events()
    await claim(bench, group)
    await finish(bench, group, ["lease"] * 6, [True] * 6)

    records = [(key.decode(), json.loads(value)) for key, value in audit_records(await bench.events())]
    assert [(key, each["job_id"], each["event"]) for key, each in records] == [
        (each.id, each.id, "completed") for each in group
    ]
    assert len({each["event_id"] for _, each in records}) == 6
    standings = await bench.store.members.own("dispatcher", bench.shards, "dispatcher-1", 1)
    assert {standing.unrelayed_events for standing in standings.values()} == {0}

    bench.clock.advance(2 * 86_400)
    await bench.purge()
    assert not {"states", "bodies", f"completed:{QUEUE_ID}"} & await bench.redis_keys()


@pytest.fixture
async def one_shard(new_bench):
    return await new_bench(shards=1)


async def start_keyed(bench, *keys):
    ids = await bench.submit_many([{"type": "job", "key": key, "overlap": "skip"} for key in keys])
    deliveries = [sent.delivery for sent in await bench.dispatch()]
    assert await claim(bench, deliveries) == {}
    return ids, deliveries


async def test_jobs_of_one_batch_hold_and_free_keys_of_their_own(one_shard):
    keys = ["a", "longer", "日本"]
    ids, deliveries = await start_keyed(one_shard, *keys)
    rivals = await one_shard.submit_many([{"type": "job", "key": key, "overlap": "skip"} for key in keys])
    assert await one_shard.dispatch() == []
    for id, rival in zip(ids, rivals, strict=True):
        assert (await one_shard.job(rival)).reason.endswith(f"(job {id})")

    await one_shard.events()
    assert await finish(one_shard, deliveries, ["lease"] * 3, [True] * 3) == {}
    records = [json.loads(value) for _, value in audit_records(await one_shard.events())]
    assert [(each["job_id"], each["key"]) for each in records] == list(zip(ids, keys, strict=True))
    assert "holders:default" not in await one_shard.redis_keys()


async def test_jobs_of_one_batch_that_want_one_key_do_not_both_get_it(one_shard):
    ids, _ = await start_keyed(one_shard, "a", "b", "c", "b")
    assert await one_shard.statuses(*ids) == ["processing"] * 3 + ["skipped"]


async def test_a_job_of_a_batch_hands_its_key_to_whoever_waits(one_shard):
    _, deliveries = await start_keyed(one_shard, "a", "b", "c")
    waiter = await one_shard.submit(key="c", overlap="wait")
    assert await one_shard.dispatch() == []

    await finish(one_shard, deliveries, ["lease"] * 3, [True] * 3)
    assert [sent.id for sent in await one_shard.start()] == [waiter]


async def test_a_void_occurrence_does_not_run_in_a_batch_with_a_sound_one(one_shard):
    bench = one_shard
    for name in ("first", "second"):
        await bench.declare(name, type="job", cron_expression="* * * * *", starts_at=bench.clock.text(60))
    bench.clock.advance(55)
    await bench.plan()
    # As if the job had grown too old for the history, through which a pause finds it.
    [history] = [
        key async for key in bench.store.shards.redis.scan_iter(f"*:history:{(await bench.schedule('second')).id}")
    ]
    await bench.store.shards.redis.delete(history)
    await bench.set_paused(True, "second")

    bench.clock.advance(5)
    assert [sent.delivery.body["schedule"] for sent in await bench.run_all()] == ["first"]


async def test_jobs_of_one_batch_wait_in_line_and_take_over_their_keys_in_order(one_shard):
    """The lines are of uneven length, and a few jobs in them have an SLA."""
    bench, rng, lines = one_shard, random.Random(9), defaultdict(list)
    running = []
    for _ in range(12):
        keys = [key for key in "abcdefgh" if rng.random() < 0.9]
        jobs = [{"type": "job", "key": key, "overlap": "ordered"} for key in keys]
        rng.choice(jobs)["sla_seconds"] = 60
        for key, id in zip(keys, await bench.submit_many(jobs), strict=True):
            lines[key].append(id)
        running += [sent.delivery for sent in await bench.dispatch()]

    while running:
        assert sorted(each.id for each in running) == sorted(line.pop(0) for line in lines.values() if line)
        assert await claim(bench, running) == {}
        assert await finish(bench, running, ["lease"] * len(running), [True] * len(running)) == {}
        running = [sent.delivery for sent in await bench.dispatch()]
    assert not any(lines.values())
    assert not [key for key in await bench.redis_keys() if key.startswith(("line:", "holders:", "waiting:"))]


async def test_jobs_of_one_batch_hand_their_keys_to_as_many_as_fit_and_to_nobody_early(one_shard):
    bench = one_shard
    _, deliveries = await start_keyed(bench, "a", "b", "c", "d")
    wide = await bench.submit_many([{"type": "job", "key": key, "key_limit": 2} for key in "ababa"])
    later = await bench.submit_many([{"type": "job", "key": key, "scheduled_at": bench.clock.text(5)} for key in "cd"])
    assert await bench.dispatch() == []

    await finish(bench, deliveries, ["lease"] * 4, [True] * 4)
    assert sorted(sent.id for sent in await bench.start()) == wide[:4]
    bench.clock.advance(5)
    assert [sent.id for sent in await bench.start()] == later


async def test_a_job_that_replaces_a_holder_goes_ahead_of_a_batch_in_line(one_shard):
    bench = one_shard
    holders = await bench.submit_many([{"type": "job", "key": key} for key in "ab"])
    await bench.dispatch()
    waiters = await bench.submit_many([{"type": "job", "key": key} for key in "ab"])
    usurper = await bench.submit(key="b", overlap="replace")

    assert [sent.id for sent in await bench.start()] == [usurper]
    assert await bench.statuses(*holders, *waiters) == ["pending", "cancelled", "pending", "pending"]


async def test_an_event_in_which_the_first_release_grouped_keyed_jobs_is_still_read(one_shard):
    bench = one_shard
    ids, _ = await start_keyed(bench, "a", "b")
    await bench.events()
    redis, prefix = bench.store.shards.redis, shard_prefix(bench.store.settings.namespace, 0, 1)
    states = [state for state, *_ in await bench.store.shards.run("jobs/read_jobs", 0, ids=ids, entries=1)]
    entry = msgpack.packb([bench.clock.ms, ["completed", ids, states, False]], use_bin_type=False)
    await redis.xadd(prefix + "v2:outbox", {"events": entry})

    records = [json.loads(value) for _, value in audit_records(await bench.events())]
    assert [(each["job_id"], each["key"]) for each in records] == list(zip(ids, "ab", strict=True))
