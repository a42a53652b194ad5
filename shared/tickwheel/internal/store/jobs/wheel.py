"""The dispatcher's transitions: dispatching due jobs, reclaiming leases, and retention."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tickwheel.internal.store.redis.shards import Shards

BATCH = 1000
# Dispatch uses a smaller batch, because every shard's first call of a burst comes at once, and larger calls cost Redis
# more for each job.
_DISPATCHED = 500
START = b"0"
# However busy other queues are, each keeps this many of its newest finished jobs until they are old.
_NEWEST_KEPT = 1000


class Dispatched(NamedTuple):
    batch_ids: list[bytes]
    ids: list[bytes]
    # A job may have moved on since its batch was made, and both are False once it has been deleted.
    states: list[bytes]
    bodies: list[bytes]
    next_ms: int | None
    # This is true if jobs that were already due are still in the wheel.
    is_behind: bool
    # These jobs are of the same batches, but were too many bytes for one call. `read_left` reads them.
    left_ids: list[bytes]


class Wheel:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def dispatch(
        self, shard: int, owner: str, *, after: bytes | None = START, confirmed: Sequence[bytes] = ()
    ) -> Dispatched | None:
        """Make due jobs pending, and return the unconfirmed batches that follow `after`. None means not the owner."""
        reply = await self._shards.run(
            "jobs/dispatch", shard, owner=owner, after=after, confirmed=confirmed, limit=_DISPATCHED
        )
        if reply is False:
            return None
        batch_ids, ids, states, bodies, next_ms, is_behind, left_ids = reply
        return Dispatched(batch_ids, ids, states, bodies, next_ms or None, is_behind, left_ids)

    async def read_left(self, shard: int, due: Dispatched) -> Dispatched:
        """Return the next part of a dispatch that has `left_ids`."""
        states, bodies = await self._shards.run("jobs/read_pending", shard, ids=due.left_ids)
        ids, left_ids = due.left_ids[: len(states)], due.left_ids[len(states) :]
        return due._replace(ids=ids, states=states, bodies=bodies, left_ids=left_ids)

    async def reclaim(self, shards: Collection[int], longest_gap_ms: int) -> tuple[int, bool]:
        """Act on expired leases, jobs and SLAs. Returns the leases reclaimed, and whether more may be left."""
        # A claim that awaits a replica has leased its jobs but cannot start them. Leaving its shard unchecked makes
        # that wait count as an outage, for which no job is blamed.
        shards = list(filter(self._shards.routes.takes_writes, shards))
        # The shards share one batch, since a sweep may be one script.
        limit = max(1, BATCH // max(1, len(shards)))
        replies = await self._shards.sweep("jobs/reclaim", shards, limit=limit, longest_gap=longest_gap_ms)
        return sum(count for count, _ in replies.values()), any(more for _, more in replies.values())

    async def apply_retention(self, shard: int, *, make_room: bool = False) -> int:
        """Delete a batch of jobs that are past retention, or with `make_room` any that have finished."""
        settings = self._shards.settings
        purged: int = await self._shards.run(
            "jobs/apply_retention",
            shard,
            limit=BATCH,
            keep_ms=0 if make_room else settings.keep_finished_seconds * 1000,
            keep_dead_ms=settings.keep_dead_letters_seconds * 1000,
            keep_jobs=settings.keep_finished_jobs // settings.shards,
            floor=_NEWEST_KEPT,
        )
        return purged
