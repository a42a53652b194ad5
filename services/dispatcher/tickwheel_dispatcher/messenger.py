"""Carrying the messages by which workflows move on, and starting the workflows of schedules."""

import asyncio
from collections.abc import Callable, Collection

from tickwheel.errors import TickwheelError
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import RETRY_SECONDS, Complaints, on_beat
from tickwheel.internal.store import Store

# A hint wakes a shard sooner.
_PASS_SECONDS = 1.5
_ROUNDS = 5


class Messenger:
    """Each shard that has work gets a task, so that one that is away holds up no other."""

    def __init__(self, store: Store, owned: Callable[[], Collection[int]], lifecycle: Lifecycle) -> None:
        self._store = store
        self._owned = owned
        self._lifecycle = lifecycle
        self._woken: set[int] = set()
        self._served: set[int] = set()
        self._complaints = Complaints("moving workflows on")

    async def run_once(self) -> float:
        for shard in await self._store.courier.find_work(self._owned()):
            self.wake(shard)
        return on_beat(_PASS_SECONDS)

    def wake(self, shard: int) -> None:
        if shard in self._owned():
            self._woken.add(shard)
            if shard not in self._served:
                self._served.add(shard)
                self._lifecycle.spawn("messages", self._serve(shard))

    async def _serve(self, shard: int) -> None:
        while shard in self._woken and shard in self._owned():
            self._woken.discard(shard)
            try:
                await self._carry(shard)
            except TickwheelError as error:
                self._complaints.note(error)
                self._woken.add(shard)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self._complaints.clear()
        self._served.discard(shard)

    async def _carry(self, shard: int) -> None:
        carried = await self._store.courier.carry(shard, _ROUNDS)
        if carried.has_starters:
            await self._store.workflow_submission.start_scheduled(shard)
        if carried.failure:
            raise carried.failure
        if carried.has_more or carried.has_starters:
            self._woken.add(shard)
