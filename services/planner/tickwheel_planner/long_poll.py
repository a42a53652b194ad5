"""Claiming jobs for HTTP and gRPC workers, who may wait for one.

A waiting worker sleeps until a hint names its queue. Hints can be lost, so now and then one call also asks about all
the queues that have a waiter.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.runtime.lifecycle import first_of
from tickwheel.internal.runtime.loops import Alarm
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.jobs.heads import Heads
from tickwheel.internal.tasks import cancel_all

_CHECK_SECONDS = 2.0
_RETRY_SECONDS = 0.05
_KEEP_LINE_SECONDS = 1
# Hints come for the jobs of every queue, so a planner stops listening once no worker has waited for this long.
_LISTEN_SECONDS = 60
MOST_BYTES = 4 * 1024 * 1024


class _Line:
    """The workers that wait on one queue. Only the one whose turn it is looks at Redis."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.alarm = Alarm()
        self.look_at = math.inf
        # A wait has ended with nothing, and no news of the queue has come since.
        self.is_idle = False

    def look_in(self, seconds: float = 0) -> None:
        self.is_idle = False
        if (at := time.monotonic() + seconds) < self.look_at:
            self.look_at = at
            self.alarm.ring()


class LongPoll:
    def __init__(self, store: Store, stopping: asyncio.Event) -> None:
        self._store = store
        self._stopping = stopping
        # Workers may name any queue, so a line lasts only while one of them is in it, and a moment longer.
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()
        self._has_had_waiter = asyncio.Event()

    async def claim(
        self,
        queue_id: str,
        claimer: Claimer,
        lease_id: str,
        limit: int,
        wait_seconds: float,
        has_left: Callable[[], Awaitable[bool]],
        most_bytes: int = MOST_BYTES,
    ) -> list[Delivery]:
        deadline = time.monotonic() + wait_seconds
        # The line exists before the first look, so that a hint which comes during that look is kept.
        line = self._lines.setdefault(queue_id, _Line())
        claim_due = partial(self._claim_due, line, queue_id, claimer, lease_id, limit, most_bytes)
        jobs = [] if wait_seconds and line.is_idle else await claim_due()
        if jobs or not wait_seconds:
            return jobs
        self._has_had_waiter.set()
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await line.turn.acquire()
        except TimeoutError:
            return []
        try:
            while not (jobs or self._stopping.is_set()) and (now := time.monotonic()) < deadline:
                if now < line.look_at:
                    await line.alarm.sleep(min(line.look_at, deadline) - now)
                elif await has_left():
                    break  # a job claimed for it would wait for a whole lease to run out
                else:
                    line.look_at = math.inf
                    jobs = await claim_due()
            line.is_idle = line.look_at == math.inf
            # The worker will ask again at once. Until then its line still takes hints, which saves that claim a look.
            asyncio.get_running_loop().call_later(_KEEP_LINE_SECONDS, lambda: line)
            return jobs
        finally:
            line.turn.release()

    async def wake_waiters(self) -> None:
        """Run until the planner stops, and then send every waiter away."""
        watching = asyncio.create_task(self._watch(), name="long polls")
        try:
            await first_of(asyncio.shield(watching), self._stopping.wait())
            if watching.done():
                watching.result()
        finally:
            for line in list(self._lines.values()):
                line.alarm.ring()
            await cancel_all([watching])

    async def _watch(self) -> None:
        while True:
            await self._has_had_waiter.wait()
            listening = asyncio.create_task(self._store.shards.listen_for_text("claim", self._on_hint), name="hints")
            try:
                await self._check_while_needed()
            finally:
                await cancel_all([listening])

    def _on_hint(self, queue_id: bytes) -> None:
        if line := self._lines.get(queue_id.decode(errors="replace")):
            line.look_in()

    async def _check_while_needed(self) -> None:
        # The first checks come quickly, because hints are missed until the subscription has begun.
        pause, needed_at = _RETRY_SECONDS, time.monotonic()
        while True:
            await asyncio.sleep(pause)
            pause = min(pause * 2, _CHECK_SECONDS)
            if waited_on := [queue_id for queue_id, line in self._lines.items() if line.turn.locked()]:
                await self._check(waited_on)
            if waited_on or self._has_had_waiter.is_set():
                needed_at = time.monotonic()
                self._has_had_waiter.clear()
            elif time.monotonic() > needed_at + _LISTEN_SECONDS:
                return

    async def _check(self, queue_ids: list[str]) -> None:
        with suppress(TickwheelError):  # other duties report an outage
            for queue_id, heads in (await self._store.attempts.read_heads(queue_ids, with_parked=True)).items():
                if line := self._lines.get(queue_id):
                    self._look_when_due(line, heads)

    def _look_when_due(self, line: _Line, heads: Heads) -> None:
        # A job is pending a moment before it is due. The clock errs on the early side, by about a millisecond.
        if (due_ms := heads.next_due_ms()) is not None:
            line.look_in(self._store.clock.seconds_until(due_ms))

    async def _claim_due(
        self, line: _Line, queue_id: str, claimer: Claimer, lease_id: str, limit: int, most_bytes: int
    ) -> list[Delivery]:
        """Claim what is due, highest priority first, and tell the line when there may be more."""
        attempts, clock = self._store.attempts, self._store.clock
        heads = (await attempts.read_heads([queue_id], with_parked=True)).get(queue_id, Heads())
        for shard in [shard for shard in heads if not self._store.shards.takes_writes(shard)]:
            del heads[shard]  # it would refuse the claim, and so hold back the other shards' jobs
        jobs, size, has_quarantined = list[Delivery](), 0, False
        for part in range(limit + self._store.shards.count):
            if len(jobs) >= limit or size >= most_bytes or not (chosen := heads.choose(clock.now())):
                break
            shard, head = chosen
            try:
                claimed = await attempts.claim_direct(
                    shard,
                    queue_id,
                    claimer,
                    lease_id,
                    limit=limit - len(jobs),
                    due_by=int(clock.now()) + 1000,  # the script goes by its own clock
                    may_take_quarantined=not has_quarantined,
                    lowest_priority=head.priority,
                    part=part,
                )
            except Unavailable:
                if not jobs:
                    raise
                break  # what is already leased must reach the worker
            jobs, size = jobs + claimed.deliveries, size + claimed.body_bytes
            has_quarantined |= bool(claimed.quarantined_ids)
            if claimed.wait_ms:
                line.look_in(claimed.wait_ms / 1000)
                return jobs
            line.look_in(0 if claimed.deliveries else _RETRY_SECONDS)
            heads.put(shard, claimed.heads)
        self._look_when_due(line, heads)
        return jobs
