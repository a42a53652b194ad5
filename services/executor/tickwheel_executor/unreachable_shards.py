"""Shards of a Redis Cluster that are not answering claims.

A claim that got no reply may have leased its jobs all the same, so it is made again once its shard is back. Meanwhile
its slots serve other shards. If it cannot soon have them back, any jobs that it did lease wait for that lease to end.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import persist
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue

Result = TypeVar("Result")


class UnreachableShards:
    def __init__(self, running_jobs: RunningJobs, lifecycle: Lifecycle) -> None:
        self._running_jobs = running_jobs
        self._lifecycle = lifecycle
        self._waiting_claims: Counter[object] = Counter()

    def __contains__(self, shard: object) -> bool:
        return self._waiting_claims[shard] > 0

    async def wait_for(self, shard: int, call: Callable[[], Awaitable[Result]]) -> Result:
        """Count the shard as unreachable until it answers this call."""
        self._waiting_claims[shard] += 1
        try:
            return await persist("claiming", call)
        finally:
            self._waiting_claims[shard] -= 1

    async def regain_slots(self, queue: ServedQueue, deliveries: Sequence[Delivery]) -> bool:
        """Returns whether slots are now reserved for these jobs."""
        if self._lifecycle.stopping.is_set() or not deliveries:
            return False
        threads = self._running_jobs.count_threads(deliveries)
        return await self._running_jobs.slots.regain(queue, len(deliveries), threads)
