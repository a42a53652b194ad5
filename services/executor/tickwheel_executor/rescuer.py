"""Claiming straight from Redis the jobs that Kafka is not bringing to anyone who can run them."""

from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.heads import ABOVE_ALL
from tickwheel_executor import metrics
from tickwheel_executor.direct_claims import DirectClaims
from tickwheel_executor.direct_queues import DirectQueue, DirectQueues
from tickwheel_executor.queue_consumer import QueueConsumer
from tickwheel_executor.running_jobs import RunningJobs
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
        direct: DirectQueues,
        unreachable: UnreachableShards,
        lifecycle: Lifecycle,
    ) -> None:
        self._store = store
        self._running_jobs = running_jobs
        self._consumers = consumers
        self._direct = direct
        self._claims = DirectClaims(store, running_jobs, unreachable, lifecycle)
        self._lifecycle = lifecycle
        self._unreachable = unreachable

    async def run_once(self) -> float:
        running_jobs, now_ms = self._running_jobs, int(self._store.clock.now())
        sources = self._consumers | self._direct.next_to_rescue()
        due_by = {
            queue_id: min(source.oldest_due_ms() or now_ms, now_ms) - _OVERDUE_MS
            for queue_id, source in sources.items()
        }
        may_take_quarantined = not running_jobs.has_quarantined
        found, prioritized = await self._store.attempts.find_claimable(
            due_by, running_jobs.claimer, may_take_quarantined
        )
        # An urgent job that is known of may be on a shard that has since gone away, and must not hold up the others.
        prioritized |= {queue_id for queue_id in sources if self._direct.has_urgent_jobs(queue_id, now_ms)}
        for queue_id in prioritized | {queue_id for _, _, queue_id in found if queue_id not in self._consumers}:
            self._direct.look_at(queue_id)
        if not found:
            return _PASS_SECONDS
        threads = self._claims.needs_threads
        if running_jobs.is_behind or not await running_jobs.slots.wait_for_any(threads, _PASS_SECONDS):
            return _BUSY_SECONDS
        return await self._claim_found(found, due_by, sources)

    async def _claim_found(
        self, found: list[tuple[int, int, str]], due_by: dict[str, int], sources: dict[str, QueueConsumer | DirectQueue]
    ) -> float:
        """Claim from the shards that `find_claimable` named. Returns the seconds until the next pass."""
        pause, throttled = _PASS_SECONDS, set()
        slots, threads = self._running_jobs.slots, self._claims.needs_threads
        # The queue that fills the fewest slots goes first, and within it the oldest jobs.
        for _, shard, queue_id in sorted(found, key=lambda each: sources[each[2]].queue.running):
            free = slots.free(threads)
            if self._lifecycle.stopping.is_set() or not free:
                break
            if queue_id not in throttled and shard not in self._unreachable:
                source, may_take_quarantined = sources[queue_id], not self._running_jobs.has_quarantined
                slots.reserve(source.queue, free, threads)
                lowest = ABOVE_ALL if self._direct.has_urgent_jobs(queue_id, self._store.clock.now()) else 0
                claimed = await self._claims.claim(
                    source.queue, shard, free, due_by[queue_id], lowest, may_take_quarantined, metrics.CLAIMS_VIA_RESCUE
                )
                if claimed.wait_ms:
                    throttled.add(queue_id)
                elif claimed.deliveries and not source.is_flowing:
                    pause = _BUSY_SECONDS
        return pause
