"""The queues that an executor takes straight from Redis, because it reads as many topics as it can afford to.

A Kafka consumer costs five threads and some CPU even when it is idle. Such a queue costs nothing until a hint names it.
Redis is then asked which shards have its jobs, and they are claimed in turn with the records of the other queues. A
job whose hint was lost is rescued.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Container
from itertools import islice

from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Alarm, repeat
from tickwheel.internal.store import Store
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
    """Stands in for a queue's backlog. It holds no records, only the shards on which jobs are due."""

    is_flowing = False

    def __init__(self, queue: ServedQueue, uses_threads: bool) -> None:
        self.queue = queue
        self.uses_threads = uses_threads
        # These map a shard to the due time of its oldest job, for jobs that are due and for those that soon will be.
        self.due: dict[int, int] = {}
        self.early: dict[int, int] = {}
        self.is_throttled = False

    def next_shard(self, _now_ms: float, busy: Container[int]) -> int | None:
        return min((shard for shard in self.due if shard not in busy), key=self.due.__getitem__, default=None)

    def oldest_due_ms(self) -> int | None:
        return min(self.due.values(), default=None)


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

    def add(self, queue_id: str) -> None:
        if not self._queues:
            self._lifecycle.spawn("hints", self._store.shards.listen_for_text("claim", self._on_hint))
            self._lifecycle.spawn("direct queues", repeat("direct queues", self.run_once, alarm=self._alarm))
        self._queues[queue_id] = DirectQueue(ServedQueue(queue_id), self._claims.needs_threads)
        self._to_rescue.append(self._queues[queue_id])
        self._loop.call_later(_SUBSCRIBING_SECONDS, self.look_at, queue_id)

    def look_at(self, queue_id: str) -> None:
        if queue_id in self._queues:
            self._to_look_at[queue_id] = None
            self._alarm.ring()

    def offered(self) -> list[DirectQueue]:
        """Return the queues with due jobs that have waited longest for a claim."""
        return list(islice(self._in_line, _OFFERED_AT_ONCE))

    def next_to_rescue(self) -> dict[str, DirectQueue]:
        self._to_rescue.rotate(-_RESCUED_AT_ONCE)
        return {each.queue.id: each for each in islice(self._to_rescue, _RESCUED_AT_ONCE)}

    async def run_once(self) -> float:
        if not (queue_ids := list(islice(self._to_look_at, _LOOKED_AT_ONCE))):
            return _IDLE_SECONDS
        for queue_id in queue_ids:
            del self._to_look_at[queue_id]
        for due_ms, shard, queue_id in await self._store.attempts.find_pending(queue_ids):
            direct = self._queues[queue_id]
            if (seconds := self._store.clock.seconds_until(due_ms)) <= 0:
                self._note_due(direct, shard, due_ms)
            elif due_ms < direct.early.get(shard, math.inf):
                direct.early[shard] = due_ms
                self._loop.call_later(max(seconds, 0.001), self._note_due, direct, shard, due_ms)
        return 0

    async def claim(self, direct: DirectQueue, shard: int, limit: int) -> None:
        """Claim for slots that the caller has reserved, and send the queue to the back of the line."""
        due_by = int(self._store.clock.now()) + 1000  # the script goes by its own clock
        claimed = await self._claims.claim(direct.queue, shard, limit, due_by, False, metrics.CLAIMS_VIA_DIRECT)
        direct.due.pop(shard, None)
        self._in_line.pop(direct, None)
        if claimed.wait_ms:
            direct.due, direct.is_throttled = {}, True
            self._loop.call_later(claimed.wait_ms / 1000, self._end_throttle, direct)
        elif len(claimed.deliveries) == limit:
            direct.due[shard] = claimed.deliveries[-1].due_ms
        elif claimed.deliveries:
            self.look_at(direct.queue.id)
        else:
            self._loop.call_later(_RETRY_SECONDS, self.look_at, direct.queue.id)
        if direct.due:
            self._in_line[direct] = None

    def _on_hint(self, queue_id: bytes) -> None:
        self.look_at(queue_id.decode(errors="replace"))

    def _note_due(self, direct: DirectQueue, shard: int, due_ms: int) -> None:
        if direct.early.get(shard) == due_ms:
            del direct.early[shard]
        if not direct.is_throttled:
            direct.due[shard], self._in_line[direct] = due_ms, None
            self.on_due()

    def _end_throttle(self, direct: DirectQueue) -> None:
        direct.is_throttled = False
        self.look_at(direct.queue.id)
