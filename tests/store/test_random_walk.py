"""A seeded walk through every transition, stale and repeated calls included, that checks the promises at each step."""

import random
from collections import defaultdict
from contextlib import suppress

import pytest

from tests.harness.bench import LEASE_MS, TENANT
from tickwheel import outcomes
from tickwheel.errors import Conflict, NotFound
from tickwheel.store import state as states
from tickwheel.store.attempts import Claimer
from tickwheel.store.listing import INDEXES_OF_STATUS

LIMITS = {"one": 1, "two": 2, "in-order": 1}
QUEUES = ("a", "b")
PICKY = Claimer("picky", LEASE_MS, {"job": True})


class Walk:
    def __init__(self, bench, seed):
        self.bench, self.clock, self.chance = bench, bench.clock, random.Random(seed)
        self.records, self.claimed = [], []
        self.endings = {}

    async def submit(self):
        chance, key = self.chance, self.chance.choice([None, *LIMITS])
        overlap = "ordered" if key == "in-order" else chance.choice(["skip", "wait", "ordered", "replace", "allow"])
        await self.bench.submit(
            chance.choice(["job", "job", "rare"]),
            delay=chance.choice([None, None, 0.05, 2, 40]),
            queue_name=chance.choice(QUEUES),
            expires_at=chance.choice([None, None, None, self.clock.text(20)]),
            sla_seconds=chance.choice([None, 10]),
            max_retries=1,
            max_lost_leases=chance.choice([0, 3]),
            backoff={"kind": "fixed", "delay_seconds": chance.choice([0, 3])},
            **({"key": key, "key_limit": LIMITS[key], "overlap": overlap} if key else {}),
        )

    async def declare(self):
        chance, name = self.chance, self.chance.choice(["one", "two"])
        await self.bench.declare(
            name,
            type="job",
            queue_name=chance.choice(QUEUES),
            every_seconds=chance.choice([7, 20]),
            key_limit=LIMITS[name],
            overlap=chance.choice(["skip", "wait", "ordered", "replace", "allow"]),
            misfire=chance.choice(["latest", "all", "skip"]),
            misfire_grace_seconds=5,
            payload_template=chance.choice([1, 1, 2]),
        )
        schedule, runs = await self.bench.schedule(name), self.bench.store.schedule_runs
        if chance.random() < 0.3:
            await runs.trigger(schedule, "tester")
        elif chance.random() < 0.3:
            await runs.backfill(schedule, self.clock.ms - 30_000, self.clock.ms, True, "tester")

    async def plan(self):
        await self.bench.plan()

    async def dispatch(self):
        self.records += await self.bench.dispatch()

    async def claim(self):
        for sent in self.chance.sample(self.records[-12:], min(4, len(self.records))):
            if await self.bench.claim(sent, self.chance.choice([None, PICKY])) is None:
                self.started(sent)

    async def take(self):
        for sent in await self.bench.take(self.chance.choice(QUEUES), limit=2):
            self.started(sent)

    def started(self, sent):
        assert sent.delivery.due_ms <= self.clock.ms, "never early"
        assert (sent.id, sent.delivery.attempt) not in {(each.id, each.delivery.attempt) for each in self.claimed}
        self.claimed.append(sent)

    async def finish(self):
        for sent in self.chance.sample(self.claimed[-8:], min(3, len(self.claimed))):
            outcome = self.chance.choice(["complete", "complete", "fail", "released", "lost", "stopped"])
            if outcome == "fail":
                await self.bench.fail(sent)
            else:
                await self.bench.finish(sent, True if outcome == "complete" else outcomes.interrupted(outcome, "why"))

    async def cancel(self):
        if jobs := await self.jobs():
            with suppress(Conflict):
                await self.bench.cancel(self.chance.choice(sorted(jobs)[-20:]), force=True)

    async def revive(self):
        if dead := [id for id, state in sorted((await self.jobs()).items()) if state.status == states.DEAD]:
            await self.bench.store.jobs.act_on_dead_letters(TENANT, dead[-1:], "retry", "tester")
            del self.endings[dead[-1]]

    async def wait(self):
        self.clock.advance(self.chance.choice([0.001, 0.1, 1, 3, 3, 31]))
        await self.bench.reclaim()

    async def jobs(self):
        indexes = [index for each in INDEXES_OF_STATUS.values() for index in each]
        lanes = [f"{TENANT}/{queue}" for queue in QUEUES]
        ids = [id async for _, id in self.bench.store.listing.newest(lanes, indexes)]
        jobs = await self.bench.store.jobs.read(TENANT, ids, entries=1, brief=True)
        assert len(jobs) == len(ids) == sum((await self.bench.counts())[:7]), "each job is in exactly one index"
        return {id: job.state for id, job in jobs.items()}

    async def check(self):
        jobs, running = await self.jobs(), defaultdict(set)
        for id, ending in self.endings.items():
            assert (jobs[id].status, jobs[id].attempt) == ending, "done is done"
        for id, state in jobs.items():
            if state.status in states.ENDED:
                self.endings[id] = state.status, state.attempt
            elif state.rules.overlap != "allow" and state.status in (states.PROCESSING, states.PENDING, states.PARKED):
                running[state.rules.key].add(id)
        for key, limit in LIMITS.items():
            holders = (await self.bench.store.keys.read(TENANT, key)).holders
            assert running[key] <= set(holders) and len(holders) <= limit, "keys exclude"
            assert not set(holders) & set(self.endings), "an ended job holds no key"


@pytest.mark.parametrize("seed", range(2))
async def test_the_promises_hold_at_every_step_and_every_job_ends(bench, clock, seed):
    walk = Walk(bench, seed)
    weights = {"submit": 5, "declare": 1, "plan": 2, "dispatch": 5, "claim": 4, "take": 2, "finish": 5, "wait": 3}
    weights |= {"cancel": 1, "revive": 1}
    for step in walk.chance.choices(list(weights), list(weights.values()), k=350):
        await getattr(walk, step)()
        await walk.check()

    for name in ("one", "two"):
        with suppress(NotFound):
            await bench.store.schedule_edits.delete(TENANT, name, "tester")
    for _ in range(200):
        if not (await bench.counts()).unfinished:
            break
        clock.advance(41)
        await bench.reclaim()
        await bench.run_all()
        for queue in QUEUES:
            for sent in await bench.take(queue):
                await bench.finish(sent)
    await walk.check()

    assert (await bench.counts()).unfinished == 0, "nothing accepted is lost or stuck"
    assert len(walk.claimed) > 20
    assert not {
        key for key in await bench.redis_keys() if key.startswith(("holders:", "line:", "shel", "returned:", "wheel"))
    }
