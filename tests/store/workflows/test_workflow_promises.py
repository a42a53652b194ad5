"""Random graphs, with messages that come late, twice or from two couriers at once."""

import asyncio
import random
from collections import Counter

import pytest

from tests.harness.bench import LEASE_MS
from tests.store.machine.layout import read_shards
from tickwheel.errors import Unavailable
from tickwheel.internal.store.redis.shards import Shards


def random_graph(rng):
    names = [f"j{number}" for number in range(rng.randint(2, 14))]
    jobs = [
        {
            "name": name,
            "depends_on": rng.sample(names[:place], rng.randint(0, min(place, 3))),
            "dependency_mode": rng.choice(["all", "all", "any", "ended"]),
            "key": rng.choice([None, f"k{rng.randrange(6)}"]),
        }
        for place, name in enumerate(names)
    ]
    return {job["name"]: job for job in rng.sample(jobs, len(jobs))}


def may_start(job, endings):
    ended = [endings.get(name) for name in job["depends_on"]]
    rules = {"all": set(ended) <= {"completed"}, "any": "completed" in ended or not ended, "ended": None not in ended}
    return rules[job["dependency_mode"]]


def expected_endings(graph, failing):
    endings = {}
    for name in sorted(graph, key=lambda name: int(name[1:])):
        endings[name] = (
            "skipped" if not may_start(graph[name], endings) else "deadletter" if name in failing else "completed"
        )
    return endings


@pytest.mark.parametrize("seed", range(25))
async def test_a_dependant_starts_once_and_only_after_its_dependencies_and_none_hangs(new_flows, monkeypatch, seed):
    rng, flows, run = random.Random(seed), await new_flows(shards=3), Shards.run_durably
    graph = random_graph(rng)
    failing = {name for name in graph if rng.random() < 0.2}
    expected = expected_endings(graph, failing)

    async def unreliable(shards, script, shard, /, **args):
        luck = rng.random() if script in ("workflows/deliver", "workflows/take_messages") else 1
        reply = None if luck < 0.15 else await run(shards, script, shard, **args)
        if luck < 0.4:
            raise Unavailable("the call or its reply was lost")
        return reply

    monkeypatch.setattr(Shards, "run_durably", unreliable)
    id = await flows.submit_workflow(*graph.values())
    endings, running, starts = {name: "skipped" for name in graph if expected[name] == "skipped"}, {}, Counter()
    began_ms = flows.clock.ms
    for _ in range(400):
        couriers = [flows.store.courier.carry(rng.choice(flows.shards), rng.randint(1, 2)) for _ in range(2)]
        await asyncio.gather(*couriers, return_exceptions=True)
        for sent in await flows.start():
            name = sent.delivery.body["member"]
            assert may_start(graph[name], endings), name
            running[name] = sent
            starts[name] += 1
        # Leases are lost only once, since a job that loses more is quarantined, and Kafka does not bring it.
        if running and rng.random() < 0.05 and flows.clock.ms == began_ms:
            flows.clock.advance(ms=LEASE_MS)
            starts.subtract(running.keys())
            assert await flows.reclaim() == len(running)
            running.clear()
        elif running:
            sent = running.pop(name := rng.choice(sorted(running)))
            await (flows.fail(sent, give_up=True) if name in failing else flows.complete(sent))
            endings[name] = expected[name]
        elif len(endings) == len(graph):
            break
    monkeypatch.undo()

    assert await flows.endings(id) == expected
    for shard in await read_shards(flows.store):
        shard.check()
    assert starts == {name: 1 for name in graph if expected[name] != "skipped"}
    if failing & starts.keys():
        await flows.change(id, "retry")
        assert sorted(await flows.run_out()) == sorted(name for name in graph if expected[name] != "completed")
    assert (await flows.workflow(id)).status == "completed"
    assert await flows.keys_left() == set()
