"""A small cluster with jobs and schedules in every state, and what must become of them.

It is set in the past and its schedules end, so the outcome is the same on any later day.
"""

from collections import defaultdict

from tests.harness.bench import TENANT, Sent
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.delivery import decode_record
from tickwheel.internal.model.workflow_spec import validate_workflow
from tickwheel.internal.store.ids import shard_of, shard_prefix
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel_dispatcher.audit_records import audit_records
from tickwheel_dispatcher.forwarder import records_by_queue

# Monday 2026-01-05, 00:00 UTC.
SCENE_MS = 1_767_571_200_000
# Short, since an overdue lease is reclaimed only a third of its length after the services start.
LEASE_MS = 3000
CENTURY = 100 * 365 * 86_400
SETTINGS = {"shards": 2} | dict.fromkeys(
    ("keep_finished_seconds", "keep_dead_letters_seconds", "keep_idempotency_keys_seconds"), CENTURY
)
FAR_OFF = "2200-01-01T00:00:00Z"
VALUES = [2**64 - 1, -(2**63), 1.0, 5e-324, [], {}, None, "日本語 🎉\x00\n\u2028"]

# A job's payload is its name. The dump holds these names, so they keep the words of its day.
IN_ORDER = ["retrying", "second in line", "third in line"]
WILL_RUN = [
    *IN_ORDER,
    "suspect",
    "running",
    "timed out",
    "replacing",
    "parked",
    "in kafka",
    "unsent",
    "later",
    "billed",
]
WILL_END = dict.fromkeys(WILL_RUN, "completed") | {
    "dead": "deadletter",
    "at most once": "deadletter",
    "stopping": "cancelled",
    "expiring": "skipped",
    "paused": "pending",
    "far off": "scheduled",
}
NEW_IN_FORMAT_2 = {
    "urgent": {"priority": 5},
    "next at its rate": {"key": "api", "key_rate": 0.5, "overlap": "allow"},
    "throttled": {"key": "api", "key_rate": 0.5, "overlap": "allow"},
    "debounced": {"key": "doc", "overlap": "debounce", "max_wait_seconds": 60, "priority": -5},
}
GROUPED = ["first twin", "second twin", "first keyed twin", "second keyed twin"]
HAVE_ENDED = {"completed": "completed", "cancelled": "cancelled", "skipped": "skipped"} | dict.fromkeys(
    GROUPED, "completed"
)
# Each schedule's history in the end, by seconds into the scene; and the runs of those that are yet to come.
HISTORIES = {
    "ticks": dict.fromkeys([10, 20, 30, 40, 50], "completed"),
    "late": {10: "completed", 20: "missed", 30: "completed"},
    "paused": {10: "completed"},
    "far off": {},
}
WILL_OCCUR = [("late", 30), ("ticks", 20), ("ticks", 30), ("ticks", 40), ("ticks", 50)]


class Scene:
    def __init__(self, bench):
        self.bench, self.store, self.clock = bench, bench.store, bench.clock
        self.ids, self.api_key = {}, ""
        # A topic's name after the namespace -> its records, as (key, value).
        self.topics = defaultdict(list)

    async def set(self, uses_format_2=False):
        self.clock.ms = SCENE_MS
        await self._schedules()
        await self.store.tenants.create("billing", {"max_queues": 5}, "tester")
        self.api_key, _ = await self.store.tenants.create_key("billing", "write", "shop", "tester")
        await self.store.queues.configure("default/held", {"paused_ms": SCENE_MS})
        await self.store.queues.configure("billing/default", {"rate_limit": 50})
        await self.store.submission.intake_offset("an-old-topic:3", 41)
        await self._ended_jobs()
        self.topics["events"] = audit_records(await self.bench.events())
        await self._job_group(GROUPED[:2])
        await self._job_group(GROUPED[2:], key="shared", overlap="allow")
        await self._started_jobs()
        if uses_format_2:
            await self._jobs_of_format_2()
        await self._unstarted_jobs()
        return self

    async def _schedules(self):
        bench, every = self.bench, {"type": "echo", "every_seconds": 10}
        await bench.declare(
            "ticks", **every, ends_at=self.clock.text(50), misfire="all", overlap="ordered", owner="shop"
        )
        await bench.declare("late", **every, ends_at=self.clock.text(30), misfire_grace_seconds=1)
        await bench.declare("paused", **every)
        await bench.declare(
            "far off", type="echo", cron_expression="0 9 * * *", timezone="Asia/Tokyo", starts_at=FAR_OFF
        )
        damaged = (await bench.declare("damaged", **every)).id
        prefix = shard_prefix(self.store.settings.namespace, shard_of(damaged), self.store.shards.count)
        await self.store.shards.redis.hset(prefix + "v2:specs", damaged, "{oops")
        await bench.run_for(10, step=5)
        await bench.set_paused(True, "paused")
        self.clock.advance(8)
        await bench.plan()
        self.clock.advance(4)

    async def _ended_jobs(self):
        sent = await self._start("completed", key="paying", idempotency_key="invoice-1")
        await self._submit("skipped", key="paying", overlap="skip")
        await self._dispatch()
        await self.bench.finish(sent, outcomes.completed(b'"paid"'))
        await self.bench.cancel(await self._submit("cancelled"))
        await self.bench.fail(await self._start("dead"), "no use", traceback="line 7", give_up=True)

    async def _job_group(self, names, **fields):
        """They end together, which leaves one entry for both in the outbox."""
        ids = await self.bench.submit_many([{"type": "echo", "payload": name, **fields} for name in names])
        self.ids |= zip(names, ids, strict=True)
        sent, shard = [each.delivery for each in await self._dispatch() if each.id in ids], shard_of(ids[0])
        await self.store.attempts.claim_delivered(shard, "default/default", self.bench.claimer, "twins", sent)
        await self.store.attempts.finish(shard, ids, ["twins"] * 2, [True] * 2)

    async def _started_jobs(self):
        bench, attempts = self.bench, self.store.attempts
        sent = await self._start("retrying", key="account", overlap="ordered", tags={"values": VALUES})
        await attempts.step(shard_of(sent.id), sent.id, sent.lease, "charge", b'{"cents":700}')
        await bench.fail(sent, retry_after=60)
        for name in IN_ORDER[1:]:
            await self._submit(name, key="account", overlap="ordered")

        sent = await self._start("suspect")
        await bench.finish(sent, outcomes.interrupted("lost", "its process died"))
        await bench.finish(await self._claim("suspect"), outcomes.interrupted("lost", "its process died"))

        await self._start("running", sla_seconds=5, expires_at=self.clock.text(5))
        await self._start("at most once", max_lost_leases=0)
        sent = await self._start("timed out")
        await attempts.time_out(shard_of(sent.id), sent.id, sent.lease, outcomes.failed({}, 0, "slow", retry_after=0))
        await self._start("stopping", key="render", overlap="replace")
        await self._submit("replacing", key="render", overlap="replace")

    async def _jobs_of_format_2(self):
        """Their queue is paused, so the rest of the scene plays out as it does in format 1."""
        for name, fields in NEW_IN_FORMAT_2.items():
            await self._submit(name, queue_name="held", tags={"customer": 7}, **fields)
        jobs = [{"name": "a", "scheduled_at": FAR_OFF}, {"name": "b", "depends_on": "a"}]
        workflow = await self.store.workflow_submission.prepare(
            TENANT, validate_workflow({"name": "far", "jobs": jobs})
        )
        [started] = await self.store.workflow_submission.submit_many([(workflow, None)])
        assert started.created

    async def _unstarted_jobs(self):
        await self._submit("parked")
        await self._claim("parked", {"other": True})
        await self._submit("in kafka")
        await self._submit("paused", queue_name="held")
        await self._submit("billed", tenant="billing", delay=5, idempotency_key="invoice-2")
        await self._dispatch()
        await self._submit("unsent")
        await self._dispatch(confirm=False)
        await self._submit("later", delay=600)
        await self._submit("expiring", delay=600, expires_at=self.clock.text(660))
        await self._submit("far off", scheduled_at=FAR_OFF)

    async def _submit(self, name, **fields):
        self.ids[name] = await self.bench.submit("echo", payload=name, **fields)
        return self.ids[name]

    async def _start(self, name, **fields):
        await self._submit(name, **fields)
        return await self._claim(name)

    async def _claim(self, name, types=None):
        [sent] = [each for each in await self._dispatch() if each.id == self.ids[name]]
        await self.bench.claim(sent, Claimer("worker-1", LEASE_MS, types))
        return sent

    async def _dispatch(self, confirm=True):
        await self.store.members.own("dispatcher", self.bench.shards, "dispatcher-1", 1)
        sent = []
        for shard in self.bench.shards:
            due = await self.store.wheel.dispatch(shard, "dispatcher-1")
            if confirm:
                await self.store.wheel.dispatch(shard, "dispatcher-1", after=None, confirmed=due.batch_ids)
                for queue_id, records in records_by_queue(due).items():
                    self.topics[f"jobs.{queue_id.decode().replace('/', '.')}"] += records
                    sent += [
                        Sent(queue_id.decode(), decode_record(value, len(self.bench.shards))) for _, value in records
                    ]
        return sent


def tenant_of(name):
    return "billing" if name == "billed" else TENANT


async def play_out(bench):
    """A day later, with every service at work. Returns the deliveries that ran, in order."""
    bench.clock.advance(86_400)
    ran = []
    for _ in range(3):
        await bench.reclaim()
        await bench.plan()
        ran += await bench.run_all()
        for sent in await bench.take():
            await bench.finish(sent)
            ran.append(sent)
    return [sent.delivery for sent in ran]


async def assert_played_out(bench, ids, ran):
    names = [each.body["payload"] for each in ran if "schedule" not in each.body]
    assert sorted(names) == sorted(WILL_RUN)
    assert [name for name in names if name in IN_ORDER] == IN_ORDER
    occurrences = [
        (each.body["schedule"], (each.scheduled_ms - SCENE_MS) / 1000) for each in ran if "schedule" in each.body
    ]
    assert sorted(occurrences) == WILL_OCCUR
    assert {name: (await bench.job(ids[name], tenant_of(name))).status for name in WILL_END} == WILL_END
    for name, history in HISTORIES.items():
        runs = [(run.scheduled_at.timestamp() - SCENE_MS / 1000, run.status) for run in await bench.history(name)]
        assert runs == list(history.items())
