"""Counting and listing, from the indexes that the transitions keep anyway."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tickwheel.internal.store.queries.merging import FIRST_PAGE, Source, merge
from tickwheel.internal.store.queries.merging import Position as Position
from tickwheel.internal.store.redis.shards import Shards

INDEXES_OF_STATUS = {
    "scheduled": ("timely", "blocked", "early", "early_prioritized"),
    "pending": ("pending", "prioritized", "waiting", "overdue"),
    "processing": ("leased",),
    "completed": ("completed",),
    "deadletter": ("dead",),
    "cancelled": ("cancelled",),
    "skipped": ("skipped",),
}
_DAY_MS = 86_400_000
# Each renewal of a lease changes a running job's score. So running jobs are listed under this fixed score, which is
# above every time.
_RUNNING = 1e15


class Counts(NamedTuple):
    scheduled: int = 0
    pending: int = 0
    processing: int = 0
    completed: int = 0
    deadletter: int = 0
    cancelled: int = 0
    skipped: int = 0
    # This counts the pending jobs that wait for a key or its rate, for an executor that knows their type, or for a
    # misfire verdict.
    held_back: int = 0
    completed_today: int = 0
    dead_today: int = 0
    # This counts the dead letters that have moved to Kafka, which `deadletter` does not.
    moved: int = 0
    # This counts the pending jobs that no dispatcher has taken from the wheel yet.
    overdue: int = 0
    # These are the longest waits of a job that an executor could claim, of one held back, and of an overdue one.
    oldest_ready_ms: int = 0
    oldest_held_ms: int = 0
    oldest_overdue_ms: int = 0

    @property
    def ready(self) -> int:
        return self.pending - self.held_back - self.overdue

    @property
    def oldest_pending_ms(self) -> int:
        return max(self.oldest_ready_ms, self.oldest_held_ms, self.oldest_overdue_ms)

    @property
    def unfinished(self) -> int:
        return self.scheduled + self.pending + self.processing


def add_counts(counts: Iterable[Sequence[int]]) -> Counts:
    *summed, ready, held, overdue = zip(Counts(), *counts, strict=True)
    return Counts._make([*map(sum, summed), max(ready), max(held), max(overdue)])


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
        self,
        queue_ids: Sequence[str],
        indexes: Sequence[str],
        after: Position | None = None,
        *,
        ascending: bool = False,
        with_early: bool = False,
    ) -> AsyncIterator[Position]:
        """Merge indexes from beyond `after`, highest first unless `ascending`. Running jobs are the highest.

        `with_early` reads the indexes of claimable jobs whole, with those jobs that are not yet due.
        """
        if {"timely", "overdue"} <= set(indexes):  # read as one, they lose no job that becomes overdue meanwhile
            indexes = ["wheel", *(index for index in indexes if index not in ("timely", "overdue"))]
        is_among_running = after is not None and after.score == _RUNNING
        if "leased" in indexes and not ascending and (after is None or is_among_running):
            for id in sorted(await self._running(queue_ids), reverse=True):
                if after is None or id < after.id:
                    yield Position(_RUNNING, id)
        if others := [index for index in indexes if index != "leased"]:
            options = {"ascending": ascending, "with_early": with_early}
            async for position in merge(await self._sources(queue_ids, others, after, options), ascending):
                yield position
        if "leased" in indexes and ascending:
            for id in sorted(await self._running(queue_ids)):
                if after is None or not is_among_running or id > after.id:
                    yield Position(_RUNNING, id)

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

    async def _sources(
        self, queue_ids: Sequence[str], indexes: Sequence[str], after: Position | None, options: dict[str, bool]
    ) -> list[Source]:
        async def read_on(shard: int, queue_id: bytes, index: bytes, after: Position, count: int) -> list[Position]:
            reply = await self._shards.run(
                "queries/page", shard, queue_ids=[queue_id], indexes=[index], after=after, count=count, **options
            )
            return _rows(reply[0][2]) if reply else []

        count = FIRST_PAGE if len(queue_ids) < 20 else 1
        replies = await self._shards.sweep_all(
            "queries/page", queue_ids=queue_ids, indexes=indexes, after=after, count=count, **options
        )
        return [
            Source(_rows(flat), count, partial(read_on, shard, queue_id, index))
            for shard, reply in enumerate(replies)
            for queue_id, index, flat in reply
        ]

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
    return [Position(float(score), id.decode()) for id, score in zip(flat[::2], flat[1::2], strict=True)]
