"""Counting and listing, from the indexes that the transitions keep anyway."""

import heapq
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tickwheel.store.shards import Shards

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


class Counts(NamedTuple):
    scheduled: int = 0
    pending: int = 0
    processing: int = 0
    completed: int = 0
    deadletter: int = 0
    cancelled: int = 0
    skipped: int = 0
    # Of the pending jobs: those that wait for a key, for an executor that knows their type, or for a misfire verdict.
    held_back: int = 0
    completed_today: int = 0
    dead_today: int = 0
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
    lane: str
    index: str
    # Lowest score first, so that the next row is at the end.
    rows: list[tuple[float, str]]
    read: int
    is_exhausted: bool


class Listing:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def count(self, lanes: Sequence[str]) -> dict[str, Counts]:
        since = int(self._shards.clock.now()) - _DAY_MS
        parts: dict[str, list[Sequence[int]]] = {lane: [] for lane in lanes}
        for reply in await self._shards.sweep_all("count", lanes=lanes, since=since):
            for lane, counts in reply:
                parts[lane.decode()].append(counts)
        return {lane: add_counts(counts) for lane, counts in parts.items()}

    async def newest(self, lanes: Sequence[str], indexes: Sequence[str]) -> AsyncIterator[tuple[float, str]]:
        """Merge indexes into (score, id), highest first, reading no further into each than the caller goes."""
        count = _FIRST_PAGE if len(lanes) < 20 else 1
        replies = await self._shards.sweep_all("page", lanes=lanes, indexes=indexes, skip=0, count=count)
        sources = [
            _Source(shard, lane.decode(), index.decode(), _rows(flat), count, len(flat) < count * 2)
            for shard, reply in enumerate(replies)
            for lane, index, flat in reply
        ]
        heads = [(_rank(source), number) for number, source in enumerate(sources)]
        heapq.heapify(heads)
        while heads:
            number = heapq.heappop(heads)[1]
            source = sources[number]
            yield source.rows.pop()
            if not source.rows and not source.is_exhausted:
                await self._read_on(source)
            if source.rows:
                heapq.heappush(heads, (_rank(source), number))

    async def page(
        self, lanes: Sequence[str], indexes: Sequence[str], offset: int, limit: int
    ) -> tuple[list[str], bool]:
        """The ids of one page, and whether there are more."""
        ids: dict[str, None] = {}  # a job that moves meanwhile can turn up twice
        async for _, id in self.newest(lanes, indexes):
            ids[id] = None
            if len(ids) > offset + limit:
                break
        return list(ids)[offset : offset + limit], len(ids) > offset + limit

    async def _read_on(self, source: _Source) -> None:
        count = min(max(source.read * 3, _FIRST_PAGE), _LARGEST_PAGE)
        reply = await self._shards.run(
            "page", source.shard, lanes=[source.lane], indexes=[source.index], skip=source.read, count=count
        )
        source.rows = _rows(reply[0][2]) if reply else []
        source.read, source.is_exhausted = source.read + count, len(source.rows) < count


def _rows(flat: list[bytes]) -> list[tuple[float, str]]:
    return [(float(flat[place + 1]), flat[place].decode()) for place in range(len(flat) - 2, -1, -2)]


def _rank(source: _Source) -> tuple[float, int]:
    score, id = source.rows[-1]
    return -score, -int.from_bytes(id.encode())
