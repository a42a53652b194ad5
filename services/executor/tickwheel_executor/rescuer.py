"""Claiming straight from Redis the jobs that Kafka is not bringing to anyone who can run them."""

import time
from functools import partial

from tickwheel.errors import Unavailable
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import new_lease_id
from tickwheel.internal.store.jobs.attempts import Claimed
from tickwheel_executor import metrics
from tickwheel_executor.queue_consumer import QueueConsumer
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.unreachable_shards import UnreachableShards

# A job is rescued only if it has been pending this much longer than any record that the executor holds.
_OVERDUE_MS = 1000
_PASS_SECONDS = 0.4
_BUSY_SECONDS = 0.05


class Rescuer:
    def __init__(
        self,
        store: Store,
        running_jobs: RunningJobs,
        consumers: dict[str, QueueConsumer],
        unreachable: UnreachableShards,
        lifecycle: Lifecycle,
    ) -> None:
        self._store = store
        self._running_jobs = running_jobs
        self._consumers = consumers
        self._lifecycle = lifecycle
        self._unreachable = unreachable

    async def run_once(self) -> float:
        running_jobs, now_ms = self._running_jobs, int(self._store.clock.now())
        due_by = {
            queue_id: min(consumer.oldest_due_ms() or now_ms, now_ms) - _OVERDUE_MS
            for queue_id, consumer in self._consumers.items()
        }
        may_take_quarantined = not running_jobs.has_quarantined
        found = await self._store.attempts.find_claimable(due_by, running_jobs.claimer, may_take_quarantined)
        if not found:
            return _PASS_SECONDS
        if running_jobs.is_behind or not await running_jobs.slots.wait_for_any(self._needs_threads, _PASS_SECONDS):
            return _BUSY_SECONDS
        return await self._claim_found(found, due_by)

    @property
    def _needs_threads(self) -> bool:
        """The types of the jobs are not known before the claim, so each is assumed to need a thread."""
        return self._running_jobs.has_thread_limit

    async def _claim_found(self, found: list[tuple[int, int, str]], due_by: dict[str, int]) -> float:
        """Claim from the shards that `find_claimable` named. Returns the seconds until the next pass."""
        pause, throttled = _PASS_SECONDS, set()
        # The queue that fills the fewest slots goes first, and within it the oldest jobs.
        for _, shard, queue_id in sorted(found, key=lambda each: self._consumers[each[2]].queue.running):
            free = self._running_jobs.slots.free(self._needs_threads)
            if self._lifecycle.stopping.is_set() or not free:
                break
            if queue_id not in throttled and shard not in self._unreachable:
                consumer = self._consumers[queue_id]
                claimed = await self._claim(consumer.queue, shard, free, due_by[queue_id])
                if claimed.wait_ms:
                    throttled.add(queue_id)
                elif claimed.deliveries and not consumer.is_flowing:
                    pause = _BUSY_SECONDS
        return pause

    async def _claim(self, queue: ServedQueue, shard: int, limit: int, due_by: int) -> Claimed:
        running_jobs, lease_id = self._running_jobs, new_lease_id()
        claim = partial(self._call, queue, shard, lease_id, limit, due_by, not running_jobs.has_quarantined)
        running_jobs.slots.reserve(queue, limit, self._needs_threads)
        try:
            # Only on a Cluster could other shards use the slots during an outage. Elsewhere the claim is simply
            # repeated.
            claimed, sent = await (claim() if self._store.shards.is_cluster else persist("rescuing", claim))
        except Unavailable:
            self._lifecycle.spawn("rescue", self._recover(queue, shard, lease_id))
            return Claimed([], set(), 0)
        finally:
            running_jobs.slots.release(queue, limit, self._needs_threads)
        for delivery in claimed.deliveries:
            running_jobs.slots.reserve(queue, 1, delivery.body["type"] in running_jobs.thread_types)
        self._start(claimed, queue, shard, lease_id, sent)
        return claimed

    async def _recover(self, queue: ServedQueue, shard: int, lease_id: str) -> None:
        """Once the shard answers, start any jobs that the failed call did lease."""
        claimed, sent = await self._unreachable.wait_for(
            shard, partial(self._call, queue, shard, lease_id, 0, 0, False)
        )
        if await self._unreachable.regain_slots(queue, claimed.deliveries):
            self._start(claimed, queue, shard, lease_id, sent)

    async def _call(
        self, queue: ServedQueue, shard: int, lease_id: str, limit: int, due_by: int, may_take_quarantined: bool
    ) -> tuple[Claimed, float]:
        """Return what was claimed, and when it was asked for."""
        sent, attempts = time.monotonic(), self._store.attempts
        claimed = await attempts.claim_direct(
            shard,
            queue.id,
            self._running_jobs.claimer,
            lease_id,
            limit=limit,
            due_by=due_by,
            may_take_quarantined=may_take_quarantined,
        )
        return claimed, sent

    def _start(self, claimed: Claimed, queue: ServedQueue, shard: int, lease_id: str, sent: float) -> None:
        for delivery in claimed.deliveries:
            uses_thread = delivery.body["type"] in self._running_jobs.thread_types
            self._running_jobs.start(
                [delivery], queue, shard, lease_id, sent, uses_thread, delivery.id in claimed.quarantined_ids
            )
        metrics.CLAIMS_VIA_RESCUE.inc(len(claimed.deliveries))
