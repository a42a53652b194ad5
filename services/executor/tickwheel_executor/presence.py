"""Telling the cluster about this executor, and taking up each queue that it should serve."""

import logging
from collections.abc import Callable

from tickwheel.errors import SetupError, TickwheelError
from tickwheel.internal.model.fields import DEFAULT_QUEUE, DEFAULT_TENANT
from tickwheel.internal.model.queue_ids import queue_id_of, split_queue_id
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.schedules.change import dropped_warnings
from tickwheel_executor import metrics
from tickwheel_executor.direct_queues import DirectQueues
from tickwheel_executor.options import ALL_TENANTS, Options
from tickwheel_executor.queue_consumer import QueueConsumer
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue

log = logging.getLogger(__name__)

# This many queues are read through Kafka, and any others are taken straight from Redis.
MOST_CONSUMERS = 16
_PASS_SECONDS = 1.0
_KEEP_MS = 5000
_MOST_NAMES_ANNOUNCED = 500


class Presence:
    def __init__(
        self,
        store: Store,
        options: Options,
        running_jobs: RunningJobs,
        consumers: dict[str, QueueConsumer],
        make_consumer: Callable[[str], QueueConsumer],
        direct: DirectQueues,
    ) -> None:
        self.status = "healthy"
        self._store = store
        self._options = options
        self._running_jobs = running_jobs
        self._consumers = consumers
        self._make_consumer = make_consumer
        self._direct = direct
        self._queues = options.served_queues
        # Nothing stored says who declares a schedule that has no owner, and a planner warns whoever edits one.
        self._ownerless = [spec.name for spec in options.schedules if not spec.owner][:_MOST_NAMES_ANNOUNCED]
        self._known: set[str] = set()
        self._revision = 0
        metrics.RUNNING.set_function(lambda: running_jobs.slots.used)

    async def run_once(self) -> float:
        for consumer in self._consumers.values():
            if consumer.kafka.failure is not None:
                raise RuntimeError(f"reading {consumer.kafka.name} failed") from consumer.kafka.failure
        if self.status == "healthy":
            for queue_id in await self._new_queue_ids():
                self._take_up(queue_id)
        info = {
            "tenants": self._options.tenants,
            "queues": self._queues,
            "types": sorted(self._running_jobs.claimer.types or ()),
            "partitions": {queue_id: consumer.kafka.partitions for queue_id, consumer in self._consumers.items()},
            "status": self.status,
            "current_jobs": self._running_jobs.slots.used,
            "max_concurrency": self._running_jobs.slots.total,
        }
        if self._ownerless:
            info |= {"declares": self._ownerless, "declares_in": self._options.named_tenants}
        await self._store.members.announce("executor", self._running_jobs.claimer.worker, info, _KEEP_MS)
        return on_beat(_PASS_SECONDS)

    def _take_up(self, queue_id: str) -> None:
        if len(self._consumers) < MOST_CONSUMERS:
            self._consumers[queue_id] = self._make_consumer(queue_id)
            self._consumers[queue_id].kafka.start()
            self._direct.add(self._consumers[queue_id].queue, has_consumer=True)
        else:
            self._direct.add(ServedQueue(queue_id), has_consumer=False)

    async def _new_queue_ids(self) -> list[str]:
        """Return the default queues first, since they are likely to be the busiest."""
        if ALL_TENANTS in self._options.tenants:
            # A deleted queue stays taken up, so it is served at once if it is made again.
            self._revision, ids = await self._store.queues.ids(self._revision)
            new = set(ids) - self._known
        elif self._known:
            return []
        else:
            new = {queue_id_of(tenant, queue) for tenant in self._options.tenants for queue in self._queues}
        self._known |= new
        served, names = set(self._queues), map(split_queue_id, new)
        ranked = sorted((name != DEFAULT_QUEUE, tenant != DEFAULT_TENANT, tenant, name) for tenant, name in names)
        return [queue_id_of(tenant, name) for _, _, tenant, name in ranked if name in served]


async def set_up(store: Store, options: Options, executor_id: str) -> None:
    """Make the queues that the executor serves, and declare its schedules. Nothing is ever pruned here."""
    for tenant in options.named_tenants:
        await store.tenants.get(tenant)
        for queue in options.served_queues:
            await store.queues.ensure(queue_id_of(tenant, queue))
        verdicts = await store.schedule_edits.declare(tenant, options.schedules, f"executor:{executor_id}")
        for spec, verdict in zip(options.schedules, verdicts, strict=True):
            if isinstance(verdict, TickwheelError):
                raise SetupError(f"cannot declare the schedule {spec.name!r}: {verdict}")
            if verdict.action != "unchanged":
                log.info("%sd the schedule %r (%s)", verdict.action, spec.name, spec.expression)
            for warning in dropped_warnings(spec.name, verdict.dropped):
                log.warning("%s", warning)
            for warning in spec.warnings():
                log.warning("schedule %r: %s", spec.name, warning)
