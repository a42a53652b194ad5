"""Jobs that differ only in their ids share a transition in Redis, and must still each get their own answer."""

import json

import pytest

from tickwheel import outcomes
from tickwheel.store.attempts import DROPPED, PAUSED, Claimer
from tickwheel.store.ids import shard_of
from tickwheel_dispatcher.audit_records import audit_records

LANE = "default/default"


@pytest.fixture
async def twins(bench):
    ids = await bench.submit_many([{"type": "job", "payload": n} for n in range(6)])
    deliveries = [sent.delivery for sent in await bench.dispatch()]
    assert [(each.id, each.body["payload"]) for each in deliveries] == list(zip(ids, range(6), strict=True))
    assert len({shard_of(id) for id in ids}) == 1
    return deliveries


async def claim(bench, deliveries, lease="lease", claimer=None):
    return await bench.store.attempts.claim(
        shard_of(deliveries[0].id), LANE, claimer or bench.claimer, lease, deliveries
    )


async def finish(bench, deliveries, leases, outcomes):
    return await bench.store.attempts.finish(
        shard_of(deliveries[0].id), [each.id for each in deliveries], leases, outcomes
    )


async def statuses(bench, deliveries):
    return await bench.statuses(*(each.id for each in deliveries))


async def test_a_stale_record_and_a_repeated_one_are_dropped_from_among_twins(bench, twins):
    twins[2].dispatch += 1

    assert await claim(bench, [*twins, twins[4]]) == {2: DROPPED, 6: DROPPED}
    assert await statuses(bench, twins) == ["processing"] * 2 + ["pending"] + ["processing"] * 3


async def test_a_refusal_reaches_every_twin(bench, twins):
    await claim(bench, twins[:3])
    assert await claim(bench, twins, "another") == dict.fromkeys(range(3), DROPPED)


async def test_a_pause_holds_every_twin(bench, twins):
    await bench.store.queues.configure(LANE, {"paused_ms": bench.clock.ms})
    assert await claim(bench, twins) == dict.fromkeys(range(6), PAUSED)


async def test_every_twin_of_an_unknown_type_is_parked(bench, twins):
    await claim(bench, twins, claimer=Claimer("old", 30_000, {"other": True}))
    assert sorted(each.id for each in await bench.take()) == [each.id for each in twins]


async def test_each_twin_ends_by_its_own_outcome_and_lease(bench, twins):
    await claim(bench, twins)
    ends = [True, True, outcomes.failed({}, 0, "no use", give_up=True), True, True, True, True]
    leases = ["lease"] * 3 + ["stale"] + ["lease"] * 3

    assert await finish(bench, [*twins, twins[5]], leases, ends) == {3: "lost", 6: "repeat"}
    assert await statuses(bench, twins) == ["completed"] * 2 + ["deadletter", "processing"] + ["completed"] * 2


async def test_each_twin_has_its_own_event_and_leaves_nothing_behind(bench, twins):
    await bench.events()
    await claim(bench, twins)
    await finish(bench, twins, ["lease"] * 6, [True] * 6)

    records = [(key.decode(), json.loads(value)) for key, value in audit_records(await bench.events())]
    assert [(key, each["job_id"], each["event"]) for key, each in records] == [
        (each.id, each.id, "completed") for each in twins
    ]
    assert len({each["event_id"] for _, each in records}) == 6
    standings = await bench.store.members.own("dispatcher", bench.shards, "dispatcher-1", 1)
    assert {standing.unrelayed_events for standing in standings.values()} == {0}

    bench.clock.advance(2 * 86_400)
    await bench.purge()
    assert not {"states", "bodies", f"completed:{LANE}"} & await bench.redis_keys()
