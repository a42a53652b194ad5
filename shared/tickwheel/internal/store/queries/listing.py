"""Counting and listing, from the indexes that the transitions keep anyway."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tickwheel.internal.store.redis.shards import Shards

INDEXES_OF_STATUS = {
    "scheduled": ("wheel", "early"),
    "pending": ("pending", "waiting"),
    "processing": ("leased",),
    "completed": ("completed",),
    "deadletter": ("dead",),
    "cancelled": ("cancelled",),
    "skipped": ("skipped",),
}
_DAY_MS = 86_400_000
_FIRST_PAGE, _LARGEST_PAGE = 8, 1024
# Each renewal of a lease changes a running job's score. So running jobs are listed under this fixed score, which is
# above every time.
_RUNNING = 1e15


class Position(NamedTuple):
    """A place in a list. Unlike a rank, it means the same whatever has come or gone since."""

    score: float
    id: str


class Counts(NamedTuple):
    scheduled: int = 0
    pending: int = 0
    processing: int = 0
    completed: int = 0
    deadletter: int = 0
    cancelled: int = 0
    skipped: int = 0
    # This counts the pending jobs that wait for a key, for an executor that knows their type, or for a misfire verdict.
    held_back: int = 0
    completed_today: int = 0
    dead_today: int = 0
    # This counts the dead letters that have moved to Kafka, which `deadletter` does not.
    moved: int = 0
    oldest_pending_ms: int = 0

    @property
    def unfinished(self) -> int:
        return self.scheduled + self.pending + self.processing


def add_counts(counts: Iterable[Sequence[int]]) -> Counts:
    *summed, ages = zip(Counts(), *counts, strict=True)
    return Counts._make([*map(sum, summed), max(ages)])


@dataclass
class _Source:
    shard: int
    queue_id: str
    index: str
    # The rows have the lowest score first, so that the next row is at the end.
    rows: list[Position]
    read: int
    is_exhausted: bool


class Listing:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def count(self, queue_ids: Sequence[str], *, partial: bool = False) -> dict[str, Counts]:
        """With `partial`, shards that cannot be reached count as empty."""
        now_ms, keep_ms = int(self._shards.clock.now()), self._shards.settings.keep_dead_letters_seconds * 1000
        parts: dict[str, list[Sequence[int]]] = {queue_id: [] for queue_id in queue_ids}
        shards, args = self._shards, {"queue_ids": queue_ids, "since": now_ms - _DAY_MS, "dead_after": now_ms - keep_ms}
        if partial:
            replies = list((await shards.sweep("queries/count", shards.all, **args)).values())
        else:
            replies = await shards.sweep_all("queries/count", **args)
        for reply in replies:
            for queue_id, counts in reply:
                parts[queue_id.decode()].append(counts)
        return {queue_id: add_counts(counts) for queue_id, counts in parts.items()}

    async def newest(
        self, queue_ids: Sequence[str], indexes: Sequence[str], after: Position | None = None
    ) -> AsyncIterator[Position]:
        """Merge indexes, highest first, from below `after`. Running jobs come before all others."""
        if "leased" in indexes and (after is None or after.score == _RUNNING):
            for id in sorted(await self._running(queue_ids), reverse=True):
                if after is None or id < after.id:
                    yield Position(_RUNNING, id)
        if others := [index for index in indexes if index != "leased"]:
            async for position in self._merge(queue_ids, others, after):
                yield position

    async def page(
        self, queue_ids: Sequence[str], indexes: Sequence[str], offset: int, limit: int
    ) -> tuple[list[str], bool]:
        """Return the ids of one page, and whether there are more."""
        ids: dict[str, None] = {}  # a job that moves meanwhile can turn up twice
        async for _, id in self.newest(queue_ids, indexes):
            ids[id] = None
            if len(ids) > offset + limit:
                break
        return list(ids)[offset : offset + limit], len(ids) > offset + limit

    async def _merge(
        self, queue_ids: Sequence[str], indexes: Sequence[str], after: Position | None
    ) -> AsyncIterator[Position]:
        """Merge the indexes of every shard, reading no further into each than the caller goes."""
        count = _FIRST_PAGE if len(queue_ids) < 20 else 1
        replies = await self._shards.sweep_all(
            "queries/page", queue_ids=queue_ids, indexes=indexes, after=after, count=count
        )
        sources = [
            _Source(shard, queue_id.decode(), index.decode(), _rows(flat), count, len(flat) < count * 2)
            for shard, reply in enumerate(replies)
            for queue_id, index, flat in reply
        ]
        heads = [(_rank(source), number) for number, source in enumerate(sources)]
        heapq.heapify(heads)
        while heads:
            number = heapq.heappop(heads)[1]
            source = sources[number]
            yield (position := source.rows.pop())
            if not source.rows and not source.is_exhausted:
                await self._read_on(source, position)
            if source.rows:
                heapq.heappush(heads, (_rank(source), number))

    async def _read_on(self, source: _Source, after: Position) -> None:
        count = min(max(source.read * 3, _FIRST_PAGE), _LARGEST_PAGE)
        reply = await self._shards.run(
            "queries/page", source.shard, queue_ids=[source.queue_id], indexes=[source.index], after=after, count=count
        )
        source.rows = _rows(reply[0][2]) if reply else []
        source.read, source.is_exhausted = source.read + count, len(source.rows) < count

    async def _running(self, queue_ids: Sequence[str]) -> set[str]:
        """Return the ids of all running jobs. There are no more of them than the workers have slots."""
        found: set[str] = set()

        async def walk(shard: int, steps: list[Any]) -> None:
            while steps:
                queue_id, cursor, ids = steps.pop()
                found.update(map(bytes.decode, ids))
                if cursor != b"0":
                    steps += await self._shards.run("queries/scan_leased", shard, queue_ids=[queue_id], cursor=cursor)

        replies = await self._shards.sweep_all("queries/scan_leased", queue_ids=queue_ids, cursor="0")
        await asyncio.gather(*(walk(shard, steps) for shard, steps in enumerate(replies) if steps))
        return found


def _rows(flat: list[bytes]) -> list[Position]:
    return [Position(float(flat[place + 1]), flat[place].decode()) for place in range(len(flat) - 2, -1, -2)]


def _rank(source: _Source) -> tuple[float, int]:
    score, id = source.rows[-1]
    return -score, -int.from_bytes(id.encode())
