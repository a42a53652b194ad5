"""The jobs that an executor takes straight from Redis: those with a priority, and all those of a direct queue.

A partition is first in, first out, so a job with a priority is not sent through Kafka. And a Kafka consumer costs five
threads and some CPU even when it is idle, so not every queue has one. Such jobs cost nothing until a hint names their
queue. Redis is then asked for its heads, and they are claimed in turn with the records of the other queues. The rescuer
makes up for a hint that was lost.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Container
from itertools import islice

from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Alarm, repeat
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.heads import Heads
from tickwheel_executor import metrics
from tickwheel_executor.direct_claims import DirectClaims
from tickwheel_executor.served_queue import ServedQueue

# These bound the work of choosing a claim, of a look, and of a pass of the rescuer, however many queues there are.
_OFFERED_AT_ONCE = 16
_LOOKED_AT_ONCE = 200
_RESCUED_AT_ONCE = 100
_IDLE_SECONDS = 60.0
_SUBSCRIBING_SECONDS = 0.25
# After a claim that got nothing, the next look waits this long, so that the two cannot spin.
_RETRY_SECONDS = 0.01


class DirectQueue:
    """Stands in for a queue's backlog. It holds no records, only what is known of each shard's next jobs."""

    is_flowing = False

    def __init__(self, queue: ServedQueue, uses_threads: bool, has_consumer: bool) -> None:
        self.queue = queue
        self.uses_threads = uses_threads
        self.has_consumer = has_consumer
        self.heads = Heads()
        self.looks = 0
        self.is_throttled = False
        self.timer: asyncio.TimerHandle | None = None

    def next_shard(self, now_ms: float, busy: Container[int]) -> int | None:
        chosen = self.heads.choose(now_ms, busy)
        return chosen[0] if chosen else None

    def top_priority(self, now_ms: float) -> int | None:
        chosen = self.heads.choose(now_ms) if self.heads else None
        return chosen[1].priority if chosen else None

    def oldest_due_ms(self) -> int | None:
        return self.heads.next_due_ms()


class DirectQueues:
    def __init__(self, store: Store, claims: DirectClaims, lifecycle: Lifecycle) -> None:
        self.on_due: Callable[[], None] = lambda: None
        self._store = store
        self._claims = claims
        self._lifecycle = lifecycle
        self._loop = asyncio.get_running_loop()
        self._alarm = Alarm()
        self._queues: dict[str, DirectQueue] = {}
        self._to_rescue: deque[DirectQueue] = deque()
        # These two are sets that keep their order.
        self._to_look_at: dict[str, None] = {}
        self._in_line: dict[DirectQueue, None] = {}

    def add(self, queue: ServedQueue, has_consumer: bool) -> None:
        listen = self._store.shards.listen_for_text
        if not self._queues:
            self._lifecycle.spawn("hints", listen("priority", self._on_priority_hint))
            self._lifecycle.spawn("direct queues", repeat("direct queues", self.run_once, alarm=self._alarm))
        self._queues[queue.id] = DirectQueue(queue, self._claims.needs_threads, has_consumer)
        if not has_consumer:
            # This channel has a hint for every batch of every queue, so only an executor that needs it listens.
            if not self._to_rescue:
                self._lifecycle.spawn("hints", listen("claim", self._on_claim_hint))
            self._to_rescue.append(self._queues[queue.id])
        self.look_at(queue.id)
        self._loop.call_later(_SUBSCRIBING_SECONDS, self.look_at, queue.id)

    def look_at(self, queue_id: str) -> None:
        if queue_id in self._queues:
            self._to_look_at[queue_id] = None
            self._alarm.ring()

    def offered(self) -> list[DirectQueue]:
        """Return the queues with due jobs that have waited longest for a claim."""
        return list(islice(self._in_line, _OFFERED_AT_ONCE))

    def has_urgent_jobs(self, queue_id: str, now_ms: float) -> bool:
        """Return whether the queue has due jobs that must start before those of priority 0."""
        return (direct := self._queues.get(queue_id)) is not None and (direct.top_priority(now_ms) or 0) > 0

    def next_to_rescue(self) -> dict[str, DirectQueue]:
        self._to_rescue.rotate(-_RESCUED_AT_ONCE)
        return {each.queue.id: each for each in islice(self._to_rescue, _RESCUED_AT_ONCE)}

    async def run_once(self) -> float:
        if not (queue_ids := list(islice(self._to_look_at, _LOOKED_AT_ONCE))):
            return _IDLE_SECONDS
        for queue_id in queue_ids:
            del self._to_look_at[queue_id]
        found = await self._store.attempts.read_heads(queue_ids)
        for direct in filter(None, map(self._queues.get, queue_ids)):
            direct.heads, direct.looks = found.get(direct.queue.id, Heads()), direct.looks + 1
            self._review(direct)
        return 0

    async def claim(self, direct: DirectQueue, shard: int, limit: int, priority: int) -> None:
        """Claim for slots that the caller has reserved, and send the queue to the back of the line."""
        due_by, looks = int(self._store.clock.now()) + 1000, direct.looks  # the script goes by its own clock
        claimed = await self._claims.claim(
            direct.queue, shard, limit, due_by, priority, False, metrics.CLAIMS_VIA_DIRECT
        )
        direct.heads.put(shard, claimed.heads)
        self._in_line.pop(direct, None)
        if claimed.wait_ms:
            direct.is_throttled = True
            direct.queue.note_held_back(self._store.clock.now() + claimed.wait_ms)
            self._loop.call_later(claimed.wait_ms / 1000, self._end_throttle, direct)
        elif not claimed.deliveries:
            self._loop.call_later(_RETRY_SECONDS, self.look_at, direct.queue.id)
        # A look that crossed this claim may have seen newer jobs than the claim did.
        if looks != direct.looks:
            self.look_at(direct.queue.id)
        self._review(direct)

    def _on_priority_hint(self, queue_id: bytes) -> None:
        self.look_at(queue_id.decode(errors="replace"))

    def _on_claim_hint(self, queue_id: bytes) -> None:
        if (direct := self._queues.get(queue_id.decode(errors="replace"))) and not direct.has_consumer:
            self.look_at(direct.queue.id)

    def _review(self, direct: DirectQueue) -> None:
        """Put a queue in line if it has a due job, or else come back when it will."""
        if direct.has_consumer and not direct.heads.has_priorities():
            direct.heads.clear()
        if direct.timer:
            direct.timer.cancel()
        due_ms, direct.timer = direct.heads.next_due_ms(), None
        if due_ms is not None and due_ms <= self._store.clock.now() and not direct.is_throttled:
            self._in_line[direct] = None
        else:
            self._in_line.pop(direct, None)
            if due_ms is not None and not direct.is_throttled:
                seconds = max(self._store.clock.seconds_until(due_ms), 0.001)
                direct.timer = self._loop.call_later(seconds, self._review, direct)
        self.on_due()

    def _end_throttle(self, direct: DirectQueue) -> None:
        direct.is_throttled = False
        self.look_at(direct.queue.id)
