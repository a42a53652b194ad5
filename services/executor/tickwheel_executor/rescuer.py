"""The safety net: claiming straight from Redis the jobs that Kafka is not bringing to anyone who can run them."""

import time
from functools import partial

from tickwheel.errors import Unavailable
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import new_lease_id
from tickwheel.internal.store.jobs.attempts import Taken
from tickwheel_executor import metrics
from tickwheel_executor.feed import Feed
from tickwheel_executor.lane import Lane
from tickwheel_executor.work import Work

# How much longer than any record in hand a job must have been pending.
_OVERDUE_MS = 1000
_PASS_SECONDS = 0.4
_BUSY_SECONDS = 0.05


class Rescuer:
    def __init__(self, store: Store, work: Work, feeds: dict[str, Feed], lifecycle: Lifecycle) -> None:
        self._store = store
        self._work = work
        self._feeds = feeds
        self._lifecycle = lifecycle
        self._unreachable: set[int] = set()

    async def run_once(self) -> float:
        work, now_ms = self._work, int(self._store.clock.now())
        due_by = {name: min(feed.oldest_due_ms() or now_ms, now_ms) - _OVERDUE_MS for name, feed in self._feeds.items()}
        found = await self._store.attempts.peek(due_by, work.claimer, not work.has_suspect)
        if not found or work.is_behind or not await work.slots.wait_for_any(work.has_thread_limit, _PASS_SECONDS):
            return _BUSY_SECONDS if found else _PASS_SECONDS

        pause, throttled = _PASS_SECONDS, set()
        # The lane with the fewest slots first, and within it the oldest jobs.
        for _, shard, name in sorted(found, key=lambda each: self._feeds[each[2]].lane.running):
            if self._lifecycle.stopping.is_set() or not (free := work.slots.free(work.has_thread_limit)):
                break
            if name not in throttled and shard not in self._unreachable:
                feed = self._feeds[name]
                taken = await self._take(feed.lane, shard, free, due_by[name])
                if taken.wait_ms:
                    throttled.add(name)
                elif taken.deliveries and not feed.is_flowing:
                    pause = _BUSY_SECONDS
        return pause

    async def _take(self, lane: Lane, shard: int, limit: int, due_by: int) -> Taken:
        work, lease_id = self._work, new_lease_id()
        take = partial(self._call, lane, shard, lease_id, limit, due_by, not work.has_suspect)
        # Their types are not known yet, so each is assumed to need a thread.
        work.slots.reserve(lane, limit, work.has_thread_limit)
        try:
            # Only on a Cluster could other shards use the slots meanwhile.
            taken, sent = await (take() if self._store.shards.is_cluster else persist("rescuing", take))
        except Unavailable:
            self._unreachable.add(shard)
            self._lifecycle.spawn("rescue", self._recover(lane, shard, lease_id))
            return Taken([], set(), 0)
        finally:
            work.slots.release(lane, limit, work.has_thread_limit)
        for delivery in taken.deliveries:
            work.slots.reserve(lane, 1, delivery.body["type"] in work.thread_types)
        self._start(taken, lane, shard, lease_id, sent)
        return taken

    async def _recover(self, lane: Lane, shard: int, lease_id: str) -> None:
        """Once the shard answers, start whatever a failed call did lease. With no room, that waits out its lease."""
        taken, sent = await persist("rescuing", partial(self._call, lane, shard, lease_id, 0, 0, False))
        self._unreachable.discard(shard)
        if self._lifecycle.stopping.is_set() or not taken.deliveries:
            return
        threads = sum(delivery.body["type"] in self._work.thread_types for delivery in taken.deliveries)
        if await self._work.slots.regain(lane, len(taken.deliveries), threads):
            self._start(taken, lane, shard, lease_id, sent)

    async def _call(
        self, lane: Lane, shard: int, lease_id: str, limit: int, due_by: int, suspects: bool
    ) -> tuple[Taken, float]:
        """What was taken, and when it was asked for."""
        sent, attempts = time.monotonic(), self._store.attempts
        taken = await attempts.take(
            shard, lane.name, self._work.claimer, lease_id, limit=limit, due_by=due_by, suspects=suspects
        )
        return taken, sent

    def _start(self, taken: Taken, lane: Lane, shard: int, lease_id: str, sent: float) -> None:
        for delivery in taken.deliveries:
            uses_thread = delivery.body["type"] in self._work.thread_types
            self._work.start([delivery], lane, shard, lease_id, sent, uses_thread, delivery.id in taken.suspects)
        metrics.CLAIMS_VIA_RESCUE.inc(len(taken.deliveries))
