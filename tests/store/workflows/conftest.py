"""A bench for workflows and waits."""

import orjson
import pytest

from tests.harness.bench import TENANT, Bench
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.workflow_spec import Member, validate_workflow
from tickwheel.internal.store.ids import shard_for, shard_of
from tickwheel_planner.workflow_views import add_members, workflow_infos


class FlowBench(Bench):
    async def submit_workflow(self, *jobs, idempotency_key=None, name="flow"):
        spec = validate_workflow({"name": name, "jobs": [{"type": "job", **job} for job in jobs]})
        submission = self.store.workflow_submission
        [verdict] = await submission.submit_many([(await submission.prepare(TENANT, spec), idempotency_key)])
        if isinstance(verdict, Exception):
            raise verdict
        return verdict.id

    async def carry(self):
        """Do what the dispatchers' messengers would."""
        while shards := await self.store.courier.find_work(self.shards):
            for shard in shards:
                carried = await self.store.courier.carry(shard, 5)
                assert carried.failure is None
                if carried.has_starters:
                    await self.store.workflow_submission.start_scheduled(shard)

    async def running(self):
        """Start all that can start, and return it by name, or by id outside a workflow."""
        await self.carry()
        started = await self.start()
        if await self.store.courier.find_work(self.shards):
            return await self.running() | {name_of(sent): sent for sent in started}
        return {name_of(sent): sent for sent in started}

    async def complete(self, sent, result=None):
        assert await self.finish(sent, outcomes.completed(orjson.dumps(result))) is None

    async def run_out(self, failing=()):
        """Run until nothing can start. Each job returns its name. Returns the names in the order of their starts."""
        names = []
        while started := await self.running():
            for name, sent in started.items():
                await (self.fail(sent, give_up=True) if name in failing else self.complete(sent, name))
            names += started
        return names

    async def results(self, sent):
        return await self.store.dependencies.results_for(sent.id, sent.delivery.body)

    async def workflow(self, id):
        await self.carry()
        header = await self.store.workflows.get(TENANT, id)
        info = (await workflow_infos(self.store, {id: header}))[id]
        await add_members(self.store, header, info, await self.store.workflows.members(id, range(info.total_jobs)))
        return info

    async def members(self, id):
        return {job.name: job for job in (await self.workflow(id)).jobs}

    async def endings(self, id):
        return {name: job.status for name, job in (await self.members(id)).items()}

    async def change(self, id, action):
        await self.store.workflows.change(TENANT, id, action, "tester")

    async def look(self, sent, kind, name, **times):
        return await self.store.waits.look(sent.id, sent.lease, kind, name, times)

    async def suspend(self, sent, *fields):
        assert await self.finish(sent, outcomes.suspended(list(fields), "waiting for a test")) is None

    async def signal(self, id, name, value=True):
        return await self.store.waits.signal(TENANT, id, name, orjson.dumps(value), "tester")

    async def call(self, parent, *jobs, name="kids"):
        members = [Member(str(index), validate_job({"type": "job", **job})) for index, job in enumerate(jobs)]
        await self.store.workflow_submission.start_children(
            TENANT, parent.id, parent.lease, f"children:{name}", members
        )

    async def keys_left(self):
        """Let retention take everything, and return the keys of workflows and waits that are still there."""
        await self.carry()
        self.clock.advance(40 * 86_400)
        await self.purge()
        await self.carry()
        for shard in self.shards:
            await self.store.workflows.apply_retention(shard)
        starts = ("workflow", "ended-", "kept-members", "waits:", "watchers", "starters", "blocked", "holders", "line")
        return {key for key in await self.redis_keys() if key.startswith(starts)}

    def other_shards_key(self, id):
        keys = (f"key-{number}" for number in range(99))
        return next(key for key in keys if shard_for(TENANT, key, len(self.shards)) != shard_of(id))


def name_of(sent):
    return sent.delivery.body.get("member", sent.id)


@pytest.fixture
def new_flows(new_bench):
    async def make(**settings):
        bench = await new_bench(**settings)
        return FlowBench(bench.store, bench.clock)

    return make


@pytest.fixture
async def flows(new_flows):
    return await new_flows()
