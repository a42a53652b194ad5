"""Renewing leases and enforcing time limits, on a thread of its own so that a blocked event loop loses neither."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvloop

from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.loops import Alarm, cancel_all, repeat
from tickwheel.internal.store import Store
from tickwheel_executor.attempt import Attempt

_WATCH_SECONDS = 0.1
_IDLE_SECONDS = 1.0
_CLOSING_SECONDS = 2.0
_BATCH = 1000
# A job is stopped with this share of its lease left, so that it has ended before anyone else can start it.
_LEASE_MARGIN = 0.1


class LeaseKeeper:
    """Renews leases and stops attempts that have lost their lease, timed out or been cancelled.

    `on_stuck` is called, on the keeper's thread, with an attempt that has ignored a request to stop for too long.
    """

    def __init__(
        self, settings: Settings, attempts: set[Attempt], lease_seconds: float, on_stuck: Callable[[Attempt], None]
    ) -> None:
        self._settings = settings
        self._attempts = attempts
        self._lease_seconds = lease_seconds
        self._on_stuck = on_stuck
        self._is_closed = False
        self._end_idle_wait: Callable[[], object] | None = None
        self._thread = threading.Thread(target=lambda: uvloop.run(self._keep()), name="leases", daemon=True)

    async def raise_if_it_dies(self) -> None:
        """Raise if the keeper dies, since without it no lease would be renewed."""
        while self._thread.is_alive() or self._is_closed:
            await asyncio.sleep(1)
        raise RuntimeError("the lease keeper has died")

    def wake(self) -> None:
        """Tell the keeper that attempts were added. This costs nothing unless it was idle."""
        if (end_idle_wait := self._end_idle_wait) is not None:
            self._end_idle_wait = None
            end_idle_wait()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._thread.start()
        try:
            yield
        finally:
            self._is_closed = True
            with suppress(RuntimeError):  # it has woken by itself, and its loop has closed
                self.wake()
            # A uvloop that is still running when the interpreter shuts down crashes the process.
            self._thread.join(_CLOSING_SECONDS)

    async def _keep(self) -> None:
        store, alarm = Store(self._settings), Alarm()
        duties = [
            asyncio.create_task(repeat("renewing leases", lambda: self._renew_all(store), alarm=alarm)),
            # A renewal is also how the executor learns of a cancel.
            asyncio.create_task(store.shards.listen("stop", alarm.ring)),
        ]
        while not self._is_closed:
            for duty in duties:
                if duty.done():
                    duty.result()
            self._watch()
            await (asyncio.sleep(_WATCH_SECONDS) if self._attempts else self._wait_while_idle())
        await cancel_all(duties)
        await store.close()

    async def _wait_while_idle(self) -> None:
        loop, alarm = asyncio.get_running_loop(), Alarm()
        self._end_idle_wait = partial(loop.call_soon_threadsafe, loop.call_later, _WATCH_SECONDS, alarm.ring)
        # This is checked again, because an attempt may have been added, or the keeper closed, before `_end_idle_wait`
        # was set.
        if not self._attempts and not self._is_closed:
            await alarm.sleep(_IDLE_SECONDS)
        self._end_idle_wait = None

    def _watch(self) -> None:
        now, margin = time.monotonic(), self._lease_seconds * _LEASE_MARGIN
        for attempt in self._attempts.copy():
            if attempt.is_finished:
                continue
            if attempt.stop_reason:
                if now > attempt.stopped + self._settings.stuck_seconds:
                    self._on_stuck(attempt)
            elif now > attempt.lease.ends - margin:
                attempt.stop("lease")
            elif 0 < attempt.delivery.timeout_seconds < now - attempt.started:
                attempt.stop("timeout")

    async def _renew_all(self, store: Store) -> float:
        began, of_shard = time.monotonic(), defaultdict(list)
        for attempt in self._attempts.copy():
            of_shard[attempt.lease.shard].append(attempt)
        renewals = (self._renew(store, shard, attempts) for shard, attempts in of_shard.items())
        for failure in await asyncio.gather(*renewals, return_exceptions=True):
            if failure is not None:
                raise failure
        return self._lease_seconds / 3 - (time.monotonic() - began)

    async def _renew(self, store: Store, shard: int, attempts: list[Attempt]) -> None:
        sent, verdicts = time.monotonic(), dict[Attempt, str]()
        for first in range(0, len(attempts), _BATCH):
            batch = attempts[first : first + _BATCH]
            ids, leases = [each.delivery.id for each in batch], [each.lease.id for each in batch]
            exceptions = await store.attempts.renew(shard, ids, leases, round(self._lease_seconds * 1000))
            verdicts |= {batch[place]: verdict for place, verdict in exceptions.items()}
        for attempt in attempts:
            verdict = verdicts.get(attempt)
            if verdict != "lost":
                attempt.lease.ends = max(attempt.lease.ends, sent + self._lease_seconds)
                if (on_renew := attempt.on_renew) is not None:
                    on_renew()
            if verdict:
                attempt.stop("lease" if verdict == "lost" else "cancel")
