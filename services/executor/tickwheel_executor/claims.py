"""Claiming the records that Kafka has delivered, as slots allow."""

import asyncio
import math
import time
from contextlib import suppress
from itertools import compress

from tickwheel.errors import Unavailable
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import RETRY_SECONDS, Complaints
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import new_lease_id
from tickwheel.internal.store.jobs.attempts import DROPPED, PAUSED
from tickwheel_executor import metrics
from tickwheel_executor.backlog import Backlog
from tickwheel_executor.direct_queues import DirectQueue, DirectQueues
from tickwheel_executor.queue_consumer import QueueConsumer
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.unreachable_shards import UnreachableShards

_MOST_PER_CLAIM = 500
# A batch of this size is slow to start, so pending calls to Redis are sent before the next batch starts.
_LARGE_BATCH = 100
# It takes this many turns of the event loop from starting a handler that returns at once until its outcome and the next
# claim have been sent.
_TURNS_TO_SEND = 6
_PAUSED_RETRY_MS = 250
_LONGEST_BLOCK_MS = 1000


class Claims:
    """Claims delivered jobs.

    A shard has at most one claim under way, and jobs that fall due meanwhile go in its next.
    """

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
        self._lifecycle = lifecycle
        self._loop = asyncio.get_running_loop()
        self._busy_shards: set[int] = set()
        self._complaints = Complaints("claiming")
        self._unreachable = unreachable
        self._starting = asyncio.Lock()
        self._is_filling = False
        self._timer: asyncio.TimerHandle | None = None

    def fill_soon(self) -> None:
        """Claim jobs for the free slots, on the next turn of the event loop."""
        if not self._is_filling:
            self._is_filling = True
            self._loop.call_soon(self._fill)

    def spare_slots(self) -> int:
        """Return how many slots are free and wanted by no job that is due."""
        if not self._may_claim() or self._direct.offered():
            return 0
        now_ms, running_jobs = self._store.clock.now(), self._running_jobs
        wanted = sum(backlog.count_claimable(now_ms) for backlog in self._backlogs())
        return max(0, running_jobs.slots.free(running_jobs.has_thread_limit) - wanted)

    def _may_claim(self) -> bool:
        running_jobs = self._running_jobs
        return not (
            self._lifecycle.stopping.is_set() or running_jobs.slots.is_held_for_rescue or running_jobs.is_behind
        )

    def _backlogs(self) -> list[Backlog]:
        return [backlog for consumer in self._consumers.values() for backlog in consumer.backlogs if backlog.size]

    def _fill(self) -> None:
        self._is_filling = False
        if self._timer is not None:
            self._timer.cancel()
        if not self._may_claim():
            return
        now_ms, backlogs = self._store.clock.now(), self._backlogs()
        while self._running_jobs.slots.free(False) and self._claim_fairest(backlogs, now_ms):
            pass
        wakes = [at_ms for backlog in backlogs if (at_ms := backlog.wakes_at_ms(now_ms)) is not None]
        if wakes and self._running_jobs.slots.free(False):
            self._timer = self._loop.call_later(max(0.001, self._store.clock.seconds_until(min(wakes))), self.fill_soon)

    def _claim_fairest(self, backlogs: list[Backlog], now_ms: float) -> bool:
        """Claim for the queue that fills the fewest slots. A queue keeps its share even while its shard is busy."""
        slots = self._running_jobs.slots
        wanting = [
            each
            for each in self._sources(backlogs, now_ms)
            if each.next_shard(now_ms, self._unreachable) is not None and slots.free(each.uses_threads)
        ]
        share = math.ceil(slots.total / max(1, len(wanting)))
        for backlog in sorted(wanting, key=lambda each: each.queue.running):
            shard = backlog.next_shard(now_ms, self._busy_shards) if backlog.queue.may_claim(now_ms) else None
            if shard is None:
                if backlog.queue.running < share:
                    return False  # its turn comes when that claim returns
                continue
            most = min(math.ceil(slots.free(backlog.uses_threads) / len(wanting)), _MOST_PER_CLAIM)
            self._busy_shards.add(shard)
            backlog.queue.claims_under_way += 1
            if isinstance(backlog, DirectQueue):
                slots.reserve(backlog.queue, most, backlog.uses_threads)
                self._lifecycle.spawn(
                    "claim", self._claim_direct(backlog, shard, most, backlog.top_priority(now_ms) or 0)
                )
                return True
            deliveries = backlog.pop(shard, most)
            slots.reserve(backlog.queue, len(deliveries), backlog.uses_threads)
            self._lifecycle.spawn("claim", self._claim(backlog, shard, deliveries))
            return True
        return False

    def _sources(self, backlogs: list[Backlog], now_ms: float) -> list[Backlog | DirectQueue]:
        """A queue's records have priority 0, so they go after its urgent jobs and before any others in Redis."""
        # A direct claim needs a thread to be free, if threads are limited. Until then the records may as well run.
        if self._running_jobs.slots.free(self._running_jobs.has_thread_limit):
            backlogs = [each for each in backlogs if not self._direct.has_urgent_jobs(each.queue.id, now_ms)]
        if not (offered := self._direct.offered()):
            return [*backlogs]
        with_records = {each.queue for each in backlogs if each.has_due_records(now_ms)}
        return [*backlogs, *(each for each in offered if each.queue not in with_records)]

    async def _claim_direct(self, direct: DirectQueue, shard: int, most: int, priority: int) -> None:
        await self._direct.claim(direct, shard, most, priority)
        self._end_claim(direct.queue, shard)
        self.fill_soon()

    def _end_claim(self, queue: ServedQueue, shard: int) -> None:
        self._busy_shards.discard(shard)
        queue.claims_under_way -= 1

    async def _claim(self, backlog: Backlog, shard: int, deliveries: list[Delivery]) -> None:
        queue, lease_id = backlog.queue, new_lease_id()
        while True:
            sent = time.monotonic()
            try:
                refusals = await self._store.attempts.claim_delivered(
                    shard, queue.id, self._running_jobs.claimer, lease_id, deliveries
                )
                break
            except Unavailable as error:
                self._complaints.note(error)
                await asyncio.sleep(RETRY_SECONDS)
                if self._store.shards.is_cluster and not await self._wait_for_shard(backlog, shard, deliveries):
                    return
        self._complaints.clear()
        # Records are put back before the next claim is chosen, so that they keep their places.
        self._handle_refusals(backlog, shard, [(deliveries[place], refusal) for place, refusal in refusals.items()])
        if len(refusals) == len(deliveries) and not any(refusals.values()):
            await self._drop_void_records(backlog, shard)
        self._end_claim(queue, shard)
        leased = [each for place, each in enumerate(deliveries) if place not in refusals] if refusals else deliveries
        async with self._starting:
            self._running_jobs.start(leased, queue, shard, lease_id, sent, backlog.uses_threads)
            # Yielding lets this batch's calls reach Redis before the next batch starts. Otherwise Redis and Python
            # would take turns, each idle while the other works through every batch.
            for _ in range(_TURNS_TO_SEND if len(leased) >= _LARGE_BATCH else 0):
                await asyncio.sleep(0)
        metrics.CLAIMS_VIA_KAFKA.inc(len(leased))
        # The lease now guarantees that the job is not lost, so its offset can be committed however long the job runs.
        for delivery in leased:
            delivery.unsettled.discard(delivery.offset)
        if refusals:
            self._running_jobs.slots.release(queue, len(refusals), backlog.uses_threads)
        self._consumers[queue.id].note_room()
        self.fill_soon()

    async def _wait_for_shard(self, backlog: Backlog, shard: int, deliveries: list[Delivery]) -> bool:
        """Lend a failed claim's slots to other shards until this one answers. Returns whether it has them back."""
        queue, claimer = backlog.queue, self._running_jobs.claimer
        queue.claims_under_way -= 1
        self._running_jobs.slots.release(queue, len(deliveries), backlog.uses_threads)
        await self._unreachable.wait_for(
            shard, lambda: self._store.attempts.claim_delivered(shard, queue.id, claimer, "", [])
        )
        queue.claims_under_way += 1
        if await self._unreachable.regain_slots(queue, deliveries):
            return True
        backlog.put_back(shard, deliveries)
        self._end_claim(queue, shard)
        return False

    async def _drop_void_records(self, backlog: Backlog, shard: int) -> None:
        """After a bulk cancel there are many, and claims would drop only as many at a time as there are free slots."""
        if not (records := backlog.pop(shard, _MOST_PER_CLAIM)):
            return
        are_current = [True] * len(records)
        with suppress(Unavailable):
            are_current = await self._store.attempts.are_current(shard, records)
        backlog.put_back(shard, list(compress(records, are_current)))
        void = [(record, DROPPED) for record, is_current in zip(records, are_current, strict=True) if not is_current]
        self._handle_refusals(backlog, shard, void)

    def _handle_refusals(self, backlog: Backlog, shard: int, refused: list[tuple[Delivery, int]]) -> None:
        now_ms, held = self._store.clock.now(), []
        for delivery, refusal in refused:
            if refusal == DROPPED:
                delivery.unsettled.discard(delivery.offset)
                metrics.DROPPED.inc()
            elif delivery.due_ms > now_ms:
                backlog.add([delivery], now_ms)
            else:
                held.append(delivery)
                backlog.blocked_until_ms = now_ms + min(
                    _PAUSED_RETRY_MS if refusal == PAUSED else refusal, _LONGEST_BLOCK_MS
                )
        if held:
            backlog.queue.note_held_back(backlog.blocked_until_ms)
            backlog.put_back(shard, held)
