"""Renewing leases. Each shard has its own call, so that a Redis primary that hangs holds up no other's."""

import asyncio
import time
from collections.abc import Collection

from tickwheel.errors import TickwheelError
from tickwheel.internal.runtime.loops import RETRY_SECONDS, Complaints
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.tasks import cancel_all
from tickwheel_executor.attempt import Attempt

_BATCH = 1000


class Renewals:
    def __init__(self, store: Store, claimer: Claimer, attempts: set[Attempt]) -> None:
        self._store = store
        self._claimer = claimer
        self._attempts = attempts
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._hinted: set[int] = set()
        self._complaints = Complaints("renewing leases")

    def note_cancel(self, shard: int) -> None:
        """A renewal is also how the executor learns which job was cancelled."""
        self._hinted.add(shard)
        self.start(())

    def start(self, shards: Collection[int]) -> None:
        """Renew the leases on these shards, unless that is under way. Raises if a renewal has crashed."""
        for shard in [shard for shard, call in self._calls.items() if call.done()]:
            self._calls.pop(shard).result()
        for shard in self._hinted.union(shards) - self._calls.keys():
            self._hinted.discard(shard)
            self._calls[shard] = asyncio.create_task(self._renew_shard(shard))

    def is_waiting_for(self, shard: int) -> bool:
        return shard in self._calls and not self._calls[shard].done()

    async def close(self) -> None:
        await cancel_all(self._calls.values())

    async def _renew_shard(self, shard: int) -> None:
        while True:
            attempts = [attempt for attempt in self._attempts.copy() if attempt.lease.shard == shard]
            try:
                await self._renew(shard, attempts)
            except TickwheelError as error:
                self._complaints.note(error)
                for attempt in attempts:
                    attempt.lease.is_cut_off = True
                await asyncio.sleep(RETRY_SECONDS)
            else:
                return self._complaints.clear()

    async def _renew(self, shard: int, attempts: list[Attempt]) -> None:
        sent, verdicts = time.monotonic(), dict[Attempt, str]()
        for first in range(0, len(attempts), _BATCH):
            batch = attempts[first : first + _BATCH]
            ids, leases = [each.delivery.id for each in batch], [each.lease.id for each in batch]
            exceptions = await self._store.attempts.renew(
                shard, ids, leases, self._claimer.lease_ms, self._claimer.short_lease_ms
            )
            verdicts |= {batch[place]: verdict for place, verdict in exceptions.items()}
        with_losses = {attempt.lease for attempt, verdict in verdicts.items() if verdict == "lost"}
        for attempt in attempts:
            verdict, lease = verdicts.get(attempt), attempt.lease
            lease.renewed = max(lease.renewed, sent)
            lease.is_cut_off &= lease in with_losses
            if verdict == "lost":
                attempt.lose_lease()
            elif verdict == "stop":
                attempt.stop("cancel")
            if (on_renew := attempt.on_renew) is not None:
                on_renew()
