"""Claiming jobs straight from Redis, with no record from Kafka."""

import time
from functools import partial

from prometheus_client import Counter

from tickwheel.errors import Unavailable
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import new_lease_id
from tickwheel.internal.store.jobs.attempts import Claimed
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.unreachable_shards import UnreachableShards


class DirectClaims:
    def __init__(
        self, store: Store, running_jobs: RunningJobs, unreachable: UnreachableShards, lifecycle: Lifecycle
    ) -> None:
        self._store = store
        self._running_jobs = running_jobs
        self._unreachable = unreachable
        self._lifecycle = lifecycle

    @property
    def needs_threads(self) -> bool:
        """The types of the jobs are not known before the claim, so each is assumed to need a thread."""
        return self._running_jobs.has_thread_limit

    async def claim(
        self,
        queue: ServedQueue,
        shard: int,
        limit: int,
        due_by: int,
        lowest_priority: int,
        may_take_quarantined: bool,
        counter: Counter,
    ) -> Claimed:
        """Claim and start jobs. The caller has reserved `limit` slots, and those that are not used are freed."""
        running_jobs, lease_id = self._running_jobs, new_lease_id()
        claim = partial(self._call, queue, shard, lease_id, limit, due_by, lowest_priority, may_take_quarantined)
        try:
            # Only on a Cluster could other shards use the slots during an outage. Elsewhere the claim is simply
            # repeated.
            claimed, sent = await (claim() if self._store.shards.is_cluster else persist("claiming", claim))
        except Unavailable:
            self._lifecycle.spawn("rescue", self._recover(queue, shard, lease_id, counter))
            return Claimed([], set(), [])
        finally:
            running_jobs.slots.release(queue, limit, self.needs_threads)
        running_jobs.reserve_for(claimed.deliveries, queue)
        running_jobs.start_claimed(claimed, queue, shard, lease_id, sent)
        counter.inc(len(claimed.deliveries))
        return claimed

    async def _recover(self, queue: ServedQueue, shard: int, lease_id: str, counter: Counter) -> None:
        """Once the shard answers, start any jobs that the failed call did lease."""
        claimed, sent = await self._unreachable.wait_for(
            shard, partial(self._call, queue, shard, lease_id, 0, 0, 0, False)
        )
        if await self._unreachable.regain_slots(queue, claimed.deliveries):
            self._running_jobs.start_claimed(claimed, queue, shard, lease_id, sent)
            counter.inc(len(claimed.deliveries))

    async def _call(
        self,
        queue: ServedQueue,
        shard: int,
        lease_id: str,
        limit: int,
        due_by: int,
        lowest_priority: int,
        may_take_quarantined: bool,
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
            lowest_priority=lowest_priority,
            may_take_quarantined=may_take_quarantined,
        )
        return claimed, sent
