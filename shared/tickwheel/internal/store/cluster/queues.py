"""Queues: which exist, their settings, and the pause and rate limit that claims obey."""

import asyncio
from functools import partial
from typing import Any

from tickwheel.errors import NotFound, Unavailable
from tickwheel.internal.model.queue_ids import queue_id_of, split_queue_id
from tickwheel.internal.model.temporary import TooManyQueues
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store.cluster.tables import Action, Row, Share, ShareFull, Table, TableFull
from tickwheel.internal.store.cluster.ttl_cache import TtlCache
from tickwheel.internal.store.redis.shards import Shards

FRESH_SECONDS = 1.0
# A bucket holds this many seconds of tokens, so no second sees more than a twentieth over the limit.
_BURST_SECONDS = 0.05
_AWAY_MS = 1000
_NOT_SETTINGS = ("created_ms", "updated_ms", "version")


class _Deleted(Exception):
    """A queue that this process has seen is no longer there."""


class Queues:
    """A queue's row has `created_ms`, `updated_ms`, `version`, and only those settings that have been given."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._table = Table(shards, "queues", shards.settings.max_queues)
        self._tenants = Table(shards, "tenants")
        self._cached = TtlCache(self._read_or_make, FRESH_SECONDS)
        self._seen: set[str] = set()

    async def keep_copy(self) -> None:
        await self._table.keep_copy()

    async def of_tenant(self, tenant: str | None) -> dict[str, Row]:
        """Return the rows of a tenant's queues, or of everyone's, by queue id."""
        rows = await self._table.read()
        return {
            queue_id: row for queue_id, row in sorted(rows.items()) if tenant in (None, split_queue_id(queue_id)[0])
        }

    async def ids(self, known_revision: int) -> tuple[int, list[str]]:
        """Return the revision of the list of queues, and their ids unless the caller knows that revision."""
        revision, ids = await self._shards.run("cluster/read_queue_ids", 0, revision=known_revision)
        return revision, [id.decode() for id in ids]

    async def get(self, queue_id: str) -> Row:
        if (row := await self._table.get(queue_id)) is None:
            raise NotFound(f"there is no queue named {split_queue_id(queue_id)[1]!r}")
        return row

    async def ensure(self, queue_id: str) -> Row:
        """Return a queue's row as it was within the last second. The queue is made if it is new."""
        return await self._cached.get(queue_id)

    async def configure(self, queue_id: str, changes: dict[str, Any], action: Action | None = None) -> Row:
        """Change settings; None removes one. On return, every claim obeys the new pause and rate limit."""
        row = await self._update(queue_id, changes, action)
        self._cached.forget(queue_id)
        await self.copy_mode(queue_id, row)
        return row

    async def remove(self, queue_id: str, action: Action | None = None) -> None:
        """Delete a queue's row. Its settings go first, so that no shard is left with its pause or rate limit."""
        while row := await self._table.get(queue_id):
            if row["version"]:
                row = await self.configure(queue_id, dict.fromkeys(row.keys() - _NOT_SETTINGS))
            if await self._table.update(queue_id, partial(_none_if_same, row), action) is None:
                break
        self._cached.forget(queue_id)
        self._seen.discard(queue_id)

    async def revive(self, queue_id: str, since_ms: int) -> None:
        """Make sure of a row for a deleted queue that has been given work since. No quota may hide accepted work."""

        def change(row: Row | None) -> Row:
            row = row or {"created_ms": since_ms, "updated_ms": since_ms, "version": 0}
            return row | {"created_ms": min(row["created_ms"], since_ms)}

        await Table(self._shards, "queues").update(queue_id, change)

    async def copy_mode(self, queue_id: str, row: Row) -> None:
        queue_mode = "paused" if "paused_ms" in row else "limited" if "rate_limit" in row else None
        args = {"queue_id": queue_id, "mode": queue_mode, "version": row["version"]}
        await asyncio.gather(
            *(self._shards.run_durably("cluster/set_queue_mode", shard, **args) for shard in self._shards.all)
        )

    async def take_starts(self, queue_id: str, wanted: int) -> tuple[int, int]:
        """Return how many jobs the rate limit lets start now, and the milliseconds until it lets another."""
        try:
            return await self._take_starts(queue_id, wanted)
        except Unavailable:
            if not self._shards.is_cluster:
                raise
            # The limit is kept on the first shard. Its absence holds back this queue, but not the claim's own shard.
            return 0, _AWAY_MS

    async def _take_starts(self, queue_id: str, wanted: int) -> tuple[int, int]:
        if "rate_limit" not in await self.ensure(queue_id):
            self._cached.forget(queue_id)  # the limit may be newer than the row remembered
        if (rate := (await self.ensure(queue_id)).get("rate_limit")) is None:
            return wanted, 0
        burst = 1 + rate * _BURST_SECONDS
        taken, wait_ms = await self._shards.run(
            "cluster/take_tokens", 0, name=f"start:{queue_id}", rate=rate, burst=burst, wanted=wanted
        )
        return taken, wait_ms

    async def _read_or_make(self, queue_id: str) -> Row:
        try:
            return await self._update(queue_id, {})
        except Unavailable as outage:
            return self._table.recall([queue_id], outage)[queue_id]

    async def _update(self, queue_id: str, changes: dict[str, Any], action: Action | None = None) -> Row:
        jobs_topic(self._shards.settings.namespace, queue_id)  # refuses a name that Kafka could not take

        def change(row: Row | None) -> Row:
            if row is None and was_seen:
                raise _Deleted
            now = int(self._shards.clock.now())
            row = row or {"created_ms": now, "updated_ms": now, "version": 0}
            changed = {name: value for name, value in {**row, **changes}.items() if value is not None}
            # Shards remember the last version of a deleted queue. Following the clock puts a new queue's beyond it.
            return row if changed == row else {**changed, "updated_ms": now, "version": max(row["version"] + 1, now)}

        # A queue that has been seen before is almost always still there, and then needs no check against the quota.
        tenant, was_seen = split_queue_id(queue_id)[0], queue_id in self._seen
        quota = None if was_seen else (await self._tenants.get(tenant) or {}).get("max_queues")
        share = Share(queue_id_of(tenant, ""), quota) if quota else None
        try:
            row = await self._table.update(queue_id, change, action, share) or {}
        except _Deleted:
            self._seen.discard(queue_id)
            return await self._update(queue_id, changes, action)
        except ShareFull:
            raise TooManyQueues(f"queue_name: a new queue would pass the tenant's max_queues of {quota}") from None
        except TableFull:
            most = self._shards.settings.max_queues
            raise TooManyQueues(f"queue_name: the cluster already has {most} queues (TICKWHEEL_MAX_QUEUES)") from None
        self._seen.add(queue_id)
        return row


def _none_if_same(seen: Row, row: Row | None) -> Row | None:
    return None if row == seen else row
