"""Storing what attempts log: every so often while they run, and the rest before their outcomes are recorded."""

import asyncio
import contextvars
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Complaints, persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.logs.logs import Report
from tickwheel_executor.attempt import Attempt

_SEND_SECONDS = 0.25


class LogSender:
    def __init__(self, store: Store, lifecycle: Lifecycle) -> None:
        self._store = store
        self._lifecycle = lifecycle
        self._watched: dict[int, set[Attempt]] = {}
        # A shard's calls take turns, so that no progress overtakes a later one.
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._complaints = Complaints("storing logs")

    def watch(self, attempt: Attempt) -> None:
        """Begin to send an attempt's log. Any thread may call this."""
        with suppress(RuntimeError):  # the loop has closed
            attempt.loop.call_soon_threadsafe(self._watch, attempt, context=contextvars.Context())

    async def send_the_rest(self, shard: int, attempts: Iterable[Attempt]) -> None:
        await persist("storing logs", partial(self._send, shard, attempts))

    def _watch(self, attempt: Attempt) -> None:
        if attempt.is_finished:
            return
        if (shard := attempt.lease.shard) not in self._watched:
            self._watched[shard] = set()
            self._lifecycle.spawn("logs", self._send_while_running(shard))
        self._watched[shard].add(attempt)

    async def _send_while_running(self, shard: int) -> None:
        while self._watched[shard]:
            await asyncio.sleep(_SEND_SECONDS)
            self._watched[shard] = running = {each for each in self._watched[shard] if not each.is_finished}
            with suppress(Unavailable):  # each log holds on to its lines, up to its limit
                await self._send(shard, running)
        del self._watched[shard]

    async def _send(self, shard: int, attempts: Iterable[Attempt]) -> None:
        async with self._turns[shard]:
            reports = {
                each.log: Report(each.delivery.id, each.lease.id, unsent)
                for each in attempts
                if each.log and any(unsent := each.log.unsent())
            }
            try:
                await self._store.logs.append(shard, list(reports.values()))
            except Unavailable:
                raise
            except TickwheelError as error:
                # Waiting would not mend this, and the lines are not worth the jobs' outcomes.
                self._complaints.note(error)
            for log, report in reports.items():
                log.confirm(report.unsent)
