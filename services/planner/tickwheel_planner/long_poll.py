"""Claiming jobs for HTTP workers, who may wait for one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from tickwheel.errors import Unavailable
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.attempts import Claimer

_POLL_SECONDS = 0.05
_SLOWEST_POLL_SECONDS = 0.2


class LongPoll:
    """However many workers wait on a queue, only the first in line looks at Redis."""

    def __init__(self, store: Store, stopping: asyncio.Event) -> None:
        self._store = store
        self._stopping = stopping
        # Workers may name any queue, so a lock lasts only while one of them waits.
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def claim(
        self,
        queue_id: str,
        claimer: Claimer,
        lease_id: str,
        limit: int,
        wait_seconds: float,
        has_left: Callable[[], Awaitable[bool]],
    ) -> list[Delivery]:
        deadline = time.monotonic() + wait_seconds
        jobs = await self._claim_due(queue_id, claimer, lease_id, limit)
        if jobs or not wait_seconds:
            return jobs
        turn = self._turns.setdefault(queue_id, asyncio.Lock())
        try:
            async with asyncio.timeout(wait_seconds):
                await turn.acquire()
        except TimeoutError:
            return []
        try:
            pause = _POLL_SECONDS
            # A job claimed for a worker that has disconnected would wait for a whole lease to run out.
            while not self._stopping.is_set() and not await has_left():
                jobs = await self._claim_due(queue_id, claimer, lease_id, limit)
                if jobs or time.monotonic() >= deadline:
                    break
                await asyncio.sleep(min(pause, deadline - time.monotonic()))
                pause = min(pause * 1.1, _SLOWEST_POLL_SECONDS)
            return jobs
        finally:
            turn.release()

    async def _claim_due(self, queue_id: str, claimer: Claimer, lease_id: str, limit: int) -> list[Delivery]:
        attempts, jobs, has_quarantined = self._store.attempts, list[Delivery](), False
        due_by = int(self._store.clock.now()) + 1000  # the script goes by its own clock
        for _, shard, _ in await attempts.find_claimable({queue_id: due_by}, claimer, may_take_quarantined=True):
            try:
                claimed = await attempts.claim_direct(
                    shard,
                    queue_id,
                    claimer,
                    lease_id,
                    limit=limit - len(jobs),
                    due_by=due_by,
                    may_take_quarantined=not has_quarantined,
                )
            except Unavailable:
                if not jobs:
                    raise
                break  # what is already leased must reach the worker
            jobs += claimed.deliveries
            has_quarantined |= bool(claimed.quarantined_ids)
            if len(jobs) >= limit or claimed.wait_ms:
                break
        return jobs
