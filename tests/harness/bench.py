"""The store with no services: a test plays each of them by hand, and moves the clock."""

from dataclasses import dataclass

from tests.harness.redis_values import read_data
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.delivery import Delivery, decode_record
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.store.ids import new_lease_id, shard_of
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.jobs.new_job import new_job
from tickwheel.internal.store.queries.listing import add_counts
from tickwheel.internal.store.redis.clock import RedisClock
from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_dispatcher.forwarder import records_by_queue
from tickwheel_planner.job_views import job_info
from tickwheel_planner.planning import Planning
from tickwheel_planner.schedule_views import read_history

TENANT = "default"
LEASE_MS = 30_000
# Monday 2027-01-04, 00:00 UTC.
START_MS = 1_799_020_800_000


class Clock:
    def __init__(self):
        self.ms = START_MS

    def __call__(self):
        return self.ms

    def advance(self, seconds=0, ms=0):
        self.ms += round(seconds * 1000) + ms

    def text(self, seconds=0, ms=0):
        """RFC 3339, this far from now."""
        return format_utc(self.ms + round(seconds * 1000) + ms)


class _StoppedRedisClock(RedisClock):
    """The time of the latest reply. The real estimate runs on between replies, as the test's clock does not."""

    def __init__(self, ms):
        self._ms = ms

    def observe(self, redis_ms, sent, received):
        self._ms = redis_ms

    def now(self):
        return self._ms


@dataclass
class Sent:
    """A record as Kafka would deliver it, and the lease on it once it has been claimed."""

    queue_id: str
    delivery: Delivery
    lease: str = ""

    @property
    def id(self):
        return self.delivery.id


class Bench:
    def __init__(self, store, clock):
        self.store = store
        store.clock = store.shards.clock = _StoppedRedisClock(clock.ms)
        self.clock = clock
        self.shards = store.shards.all
        self.claimer = Claimer("worker-1", LEASE_MS)

    async def submit(self, type="job", *, delay=None, tenant=TENANT, **fields):
        if delay is not None:
            fields["scheduled_at"] = self.clock.text(delay)
        [id] = await self.submit_many([{"type": type, **fields}], tenant)
        return id

    async def submit_many(self, jobs, tenant=TENANT):
        prepared = [new_job(tenant, validate_job(job), self.store.settings) for job in jobs]
        for queue_id in {job.queue_id for job in prepared}:
            await self.store.queues.ensure(queue_id)
        verdicts = await self.store.submission.submit(prepared)
        for verdict in verdicts:
            if isinstance(verdict, Exception):
                raise verdict
        return [verdict.id for verdict in verdicts]

    async def dispatch(self):
        """Turn every wheel until nothing more is due, and confirm what was sent. Oldest first."""
        await self.store.members.own("dispatcher", self.shards, "dispatcher-1", 1)
        sent = []
        for shard in self.shards:
            confirmed = []
            while True:
                due = await self.store.wheel.dispatch(shard, "dispatcher-1", confirmed=confirmed)
                parts = [due]
                while parts[-1].left_ids:
                    parts.append(await self.store.wheel.read_left(shard, parts[-1]))
                for queue_id, records in (each for part in parts for each in records_by_queue(part).items()):
                    sent += [Sent(queue_id.decode(), decode_record(value, len(self.shards))) for _, value in records]
                if not (confirmed := due.batch_ids) and (due.next_ms or float("inf")) > self.clock.ms:
                    break
        return sorted(sent, key=lambda each: (each.delivery.due_ms, each.id))

    async def claim(self, sent, claimer=None, lease=None):
        """None if the claim was granted, else its refusal."""
        lease = lease or new_lease_id()
        refusals = await self.store.attempts.claim_delivered(
            shard_of(sent.id), sent.queue_id, claimer or self.claimer, lease, [sent.delivery]
        )
        if not refusals:
            sent.lease = lease
        return refusals.get(0)

    async def start(self):
        """Dispatch, and claim all that can be claimed."""
        return [sent for sent in await self.dispatch() if await self.claim(sent) is None]

    async def take(self, queue="default", claimer=None, limit=100, may_take_quarantined=True):
        """Claim straight from Redis."""
        queue_id, taken = queue_id_of(TENANT, queue), []
        for shard in self.shards:
            lease = new_lease_id()
            reply = await self.store.attempts.claim_direct(
                shard,
                queue_id,
                claimer or self.claimer,
                lease,
                limit=limit,
                due_by=self.clock.ms,
                may_take_quarantined=may_take_quarantined,
            )
            taken += [Sent(queue_id, delivery, lease) for delivery in reply.deliveries]
        return taken

    async def finish(self, sent, outcome=True):
        """None if the outcome was recorded, else "lost" or "repeat"."""
        return (await self.store.attempts.finish(shard_of(sent.id), [sent.id], [sent.lease], [outcome])).get(0)

    async def fail(self, sent, error="it broke", **options):
        return await self.finish(sent, outcomes.failed(sent.delivery.body, sent.delivery.retry_count, error, **options))

    async def renew(self, sent, claimer=None):
        lengths = (claimer or self.claimer).lease_ms, (claimer or self.claimer).short_lease_ms
        return (await self.store.attempts.renew(shard_of(sent.id), [sent.id], [sent.lease], *lengths)).get(0)

    async def run_all(self):
        """Run jobs to completion until none is due, and return them in the order in which they started."""
        ran = []
        while started := await self.start():
            for sent in started:
                assert await self.finish(sent) is None
            ran += started
        return ran

    async def reclaim(self, longest_gap_ms=10**15):
        return (await self.store.wheel.reclaim(self.shards, longest_gap_ms))[0]

    async def purge(self, **options):
        for shard in self.shards:
            while await self.store.wheel.apply_retention(shard, **options):
                pass

    async def cancel(self, id, force=False):
        await self.store.jobs.cancel(TENANT, id, "tester", force=force)

    async def job(self, id, tenant=TENANT):
        return job_info(await self.store.jobs.get(tenant, id), self.clock.ms)

    async def statuses(self, *ids):
        return [(await self.job(id)).status for id in ids]

    async def counts(self):
        return add_counts((await self.store.listing.count(list(await self.store.queues.of_tenant(None)))).values())

    async def events(self):
        """Empty the outbox."""
        events = []
        for shard in self.shards:
            while (unrelayed := await self.store.outbox.read(shard)).events:
                assert await self.store.outbox.confirm(shard, unrelayed)
                events += unrelayed.events
        return events

    async def redis_keys(self):
        """The names of this namespace's keys, without their shard's prefix."""
        return {key.partition("}:")[2] for key, _, _ in await read_data(self.store)}

    async def declare(self, name="report", tenant=TENANT, **fields):
        # Any reply tells the store the test's time.
        await self.store.shards.run("jobs/intake_offset", 0, partition="none")
        [verdict] = await self.store.schedule_edits.declare(
            tenant, [validate_schedule({"name": name, **fields})], "tester"
        )
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    async def schedule(self, name="report"):
        return await self.store.schedules.get(TENANT, name)

    async def set_paused(self, paused, name="report"):
        stored = await self.schedule(name)
        assert await self.store.schedule_edits.edit(TENANT, stored, stored.spec, "tester", paused=paused)

    async def plan(self):
        planning = Planning(self.store, lambda: self.shards)
        while due := [
            shard for shard, at in (await self.store.schedules.next_looks(self.shards)).items() if at <= self.clock.ms
        ]:
            for shard in due:
                await planning.plan_shard(shard)

    async def run_for(self, seconds, step=1):
        """Let time pass with every service at work. Returns the jobs that ran."""
        ran = []
        for _ in range(round(seconds / step)):
            await self.plan()
            self.clock.advance(step)
            ran += await self.run_all()
        return ran

    async def history(self, name="report"):
        """Oldest first."""
        return (await read_history(self.store, await self.schedule(name), 0, 2000))[::-1]
