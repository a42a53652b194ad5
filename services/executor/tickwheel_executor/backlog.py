"""Records that have been read from Kafka and not yet claimed."""

import heapq
from collections import defaultdict, deque
from collections.abc import Container

from tickwheel.internal.model.delivery import Delivery
from tickwheel_executor.served_queue import ServedQueue


class Backlog:
    """Holds each record of a queue until its time, and then sorts it by shard, since a claim is for one shard."""

    def __init__(self, queue: ServedQueue, uses_threads: bool, unreachable: Container[int]) -> None:
        self.queue = queue
        self.uses_threads = uses_threads
        self.size = 0
        # While the queue is paused or throttled, this is when to try it again.
        self.blocked_until_ms = 0.0
        # Redis is not answering for these shards, so their records must not hold back any others.
        self._unreachable = unreachable
        self._early: dict[int, list[Delivery]] = {}
        self._early_times: list[int] = []
        self._ready: defaultdict[int, deque[Delivery]] = defaultdict(deque)

    def add(self, deliveries: list[Delivery], now_ms: float) -> None:
        self.size += len(deliveries)
        early, ready = self._early, self._ready
        for delivery in deliveries:
            if (due_ms := delivery.due_ms) <= now_ms:
                ready[delivery.shard].append(delivery)
            elif due_ms in early:
                early[due_ms].append(delivery)
            else:
                early[due_ms] = [delivery]
                heapq.heappush(self._early_times, due_ms)

    def put_back(self, shard: int, deliveries: list[Delivery]) -> None:
        self.size += len(deliveries)
        self._ready[shard].extendleft(reversed(deliveries))

    def next_shard(self, now_ms: float, busy: Container[int]) -> int | None:
        """Return the shard whose first due record is the oldest."""
        self._make_ready(now_ms)
        if now_ms < self.blocked_until_ms:
            return None
        heads = [(ready[0].due_ms, shard) for shard, ready in self._ready.items() if ready and shard not in busy]
        return min(heads)[1] if heads else None

    def has_due_records(self, now_ms: float) -> bool:
        self._make_ready(now_ms)
        return self.oldest_due_ms() is not None

    def count_claimable(self, now_ms: float) -> int:
        self._make_ready(now_ms)
        return 0 if now_ms < self.blocked_until_ms else sum(map(len, self._ready.values()))

    def pop(self, shard: int, most: int) -> list[Delivery]:
        ready = self._ready[shard]
        deliveries = [ready.popleft() for _ in range(min(most, len(ready)))]
        self.size -= len(deliveries)
        if not ready:
            del self._ready[shard]
        return deliveries

    def wakes_at_ms(self, now_ms: float) -> float | None:
        """Return when time alone will next give it something to claim."""
        if self.size and now_ms < self.blocked_until_ms:
            return self.blocked_until_ms
        return self._early_times[0] if self._early_times else None

    def oldest_due_ms(self) -> int | None:
        heads = (ready[0].due_ms for shard, ready in self._ready.items() if ready and shard not in self._unreachable)
        return min(heads, default=None)

    def _make_ready(self, now_ms: float) -> None:
        times = self._early_times
        while times and times[0] <= now_ms:
            for delivery in self._early.pop(heapq.heappop(times)):
                self._ready[delivery.shard].append(delivery)
