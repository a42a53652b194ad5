"""Telling the cluster about this executor, and keeping a feed for each lane that it should serve."""

import logging
from collections.abc import Callable

from tickwheel.errors import SetupError, TickwheelError
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.queue_ids import lane_of, split_lane
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.schedules.change import dropped_warnings
from tickwheel_executor import metrics
from tickwheel_executor.feed import Feed
from tickwheel_executor.options import ALL_TENANTS, Options
from tickwheel_executor.work import Work

log = logging.getLogger(__name__)

_PASS_SECONDS = 1.0
_KEEP_MS = 5000


class Presence:
    def __init__(
        self, store: Store, options: Options, work: Work, feeds: dict[str, Feed], make_feed: Callable[[str], Feed]
    ) -> None:
        self.status = "healthy"
        self._store = store
        self._options = options
        self._work = work
        self._feeds = feeds
        self._make_feed = make_feed
        self._queues = options.served_queues
        metrics.RUNNING.set_function(lambda: work.slots.used)

    async def run_once(self) -> float:
        for feed in self._feeds.values():
            if feed.consumer.failure is not None:
                raise RuntimeError(f"reading {feed.consumer.name} failed") from feed.consumer.failure
        if self.status == "healthy":
            for lane in await self._new_lanes():
                self._feeds[lane] = self._make_feed(lane)
                self._feeds[lane].consumer.start()
        info = {
            "tenants": self._options.tenants,
            "queues": self._queues,
            "types": sorted(self._work.claimer.types or ()),
            "partitions": {lane: feed.consumer.partitions for lane, feed in self._feeds.items()},
            "status": self.status,
            "current_jobs": self._work.slots.used,
            "max_concurrency": self._work.slots.total,
        }
        await self._store.members.announce("executor", self._work.claimer.worker, info, _KEEP_MS)
        return on_beat(_PASS_SECONDS)

    async def _new_lanes(self) -> list[str]:
        if ALL_TENANTS in self._options.tenants:
            lanes = [lane for lane in await self._store.queues.of_tenant(None) if split_lane(lane)[1] in self._queues]
        else:
            lanes = [lane_of(tenant, queue) for tenant in self._options.tenants for queue in self._queues]
        return [lane for lane in lanes if lane not in self._feeds]


async def set_up(store: Store, options: Options, executor_id: str) -> None:
    """Make the queues that the executor serves, and declare its schedules. Nothing is ever pruned here."""
    for tenant in {DEFAULT_TENANT if tenant == ALL_TENANTS else tenant for tenant in options.tenants}:
        await store.tenants.get(tenant)
        for queue in options.served_queues:
            await store.queues.ensure(lane_of(tenant, queue))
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
