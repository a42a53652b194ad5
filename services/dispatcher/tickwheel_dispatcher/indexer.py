"""Adding to the search index the jobs that were stored before the switch to format 2. Until then, searches scan."""

from collections.abc import Callable, Iterable

from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store

_BUSY_SECONDS = 0.005
_WAITING_SECONDS = 2.0
# A failover can undo a shard's switch, so even shards that are done are asked again.
_DONE_SECONDS = 30.0


class Indexer:
    def __init__(self, store: Store, owned_shards: Callable[[], Iterable[int]]) -> None:
        self._store = store
        self._owned_shards = owned_shards
        self._shards_left: list[int] = []

    async def run_once(self) -> float:
        self._shards_left = self._shards_left or list(self._owned_shards())
        if not self._shards_left or not await self._store.format.has_switched():
            return on_beat(_WAITING_SECONDS)
        shard = self._shards_left.pop()
        if await self._store.search_index.add_earlier_jobs(shard):
            self._shards_left.append(shard)
        return _BUSY_SECONDS if self._shards_left else on_beat(_DONE_SECONDS)
