"""Moving each tenant's oldest dead letters to Kafka, once they are too many or too large for Redis."""

from collections.abc import Callable, Collection, Mapping

from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.runtime.dead_topic import DeadTopicWriter
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.dead_letters.moved import Holding

_PASS_SECONDS = 5.0
# Where dead letters have just had to move, or memory is short, more may be arriving fast.
_WATCHFUL_SECONDS = 1.0
_WATCHFUL_PASSES = 30
_FULL_PASS, _GATHER_SECONDS = 500, 0.25
# All dead letters together may take this share of a Redis server's memory.
_MEMORY_SHARE = 0.25


class DeadLetterMover:
    """A tenant's limit is for all shards together, so the dispatcher that owns shard 0 does this for them all."""

    def __init__(self, store: Store, shards: Callable[[], Collection[int]], producer: ConfirmingProducer) -> None:
        self._store = store
        self._shards = shards
        self._topic = DeadTopicWriter(store, producer)
        self._watchful_passes = 0

    async def run_once(self) -> float:
        if 0 not in self._shards() or not await self._store.format.has_switched():
            return on_beat(_PASS_SECONDS)
        room = await self._room_if_short()
        holdings, moved = await self._store.moved.holdings(weigh=room is not None), 0
        for tenant, count in excess(holdings, self._store.settings.max_dead_letters, room).items():
            for shard, ids in await self._store.moved.oldest(tenant, count):
                moved += await self._move(shard, ids)
        self._watchful_passes = _WATCHFUL_PASSES if moved or room else max(0, self._watchful_passes - 1)
        if moved:
            # A trickle is left to gather, since a pass looks at every queue.
            return 0 if moved >= _FULL_PASS else _GATHER_SECONDS
        return on_beat(_WATCHFUL_SECONDS if self._watchful_passes else _PASS_SECONDS)

    async def _move(self, shard: int, ids: list[str]) -> int:
        moved = 0
        while ids and (letters := await self._store.moved.read_whole(shard, ids)):
            moved += await self._store.moved.move_out(shard, letters, await self._topic.write(letters))
            read = {letter.record["id"] for letter in letters}
            ids = [id for id in ids if id not in read]
        return moved

    async def _room_if_short(self) -> int | None:
        """Return the bytes that dead letters may take, or None if all of Redis's data takes less than that.

        In a Cluster the smallest primary decides, because the dead letters of one key are all on one.
        """
        servers = (await self._store.shards.server_info("memory", partial=True)).values()
        sizes = [size for info in servers if (size := info.get("maxmemory") or info.get("total_system_memory"))]
        room = int(min(sizes, default=0) * _MEMORY_SHARE)
        return room if 0 < room < sum(info["used_memory"] for info in servers) else None


def excess(holdings: Mapping[str, Holding], most: int, room: int | None) -> dict[str, int]:
    """Return how many dead letters must move, for each tenant that has too many.

    The tenants share `room` equally, and what one leaves unused goes to the others.
    """
    over = {}
    for place, (tenant, (letters, size)) in enumerate(sorted(holdings.items(), key=lambda each: each[1].size)):
        kept = min(letters, most)
        if room is not None and size:
            kept = min(kept, letters * (room // (len(holdings) - place)) // size)
            room -= kept * size // letters
        if kept < letters:
            over[tenant] = letters - kept
    return over
