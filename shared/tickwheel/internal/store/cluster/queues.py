"""Queues: which exist, their settings, and the pause and rate limit that claims obey."""

import asyncio
from typing import Any

from tickwheel.errors import InvalidInput, NotFound
from tickwheel.internal.model.queue_ids import lane_of, split_lane
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store.cluster.tables import Action, Row, Share, ShareFull, Table, TableFull
from tickwheel.internal.store.cluster.ttl_cache import Recent
from tickwheel.internal.store.redis.shards import Shards

_FRESH_SECONDS = 1.0
# A bucket holds this many seconds of tokens, so no second sees more than a twentieth over the limit.
_BURST_SECONDS = 0.05


class Queues:
    """A queue's row has `created_ms`, `updated_ms`, `version`, and only those settings that have been given."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._table = Table(shards, "queues", shards.settings.max_queues)
        self._tenants = Table(shards, "tenants")
        self._recent = Recent(lambda lane: self._update(lane, {}), _FRESH_SECONDS)
        self._seen: set[str] = set()

    async def of_tenant(self, tenant: str | None) -> dict[str, Row]:
        """The rows of a tenant's queues, or of everyone's, by lane."""
        rows = await self._table.read()
        return {lane: row for lane, row in sorted(rows.items()) if tenant in (None, split_lane(lane)[0])}

    async def get(self, lane: str) -> Row:
        if (row := await self._table.get(lane)) is None:
            raise NotFound(f"there is no queue named {split_lane(lane)[1]!r}")
        return row

    async def ensure(self, lane: str) -> Row:
        """A queue's row as it was within the last second. The queue is made if it is new."""
        return await self._recent.get(lane)

    async def configure(self, lane: str, changes: dict[str, Any], action: Action | None = None) -> Row:
        """Change settings; None removes one. On return, every claim obeys the new pause and rate limit."""
        row = await self._update(lane, changes, action)
        self._recent.forget(lane)
        await self.copy_gate(lane, row)
        return row

    async def copy_gate(self, lane: str, row: Row) -> None:
        gate = "paused" if "paused_ms" in row else "limited" if "rate_limit" in row else None
        args = {"lane": lane, "gate": gate, "version": row["version"]}
        await asyncio.gather(*(self._shards.run_durably("gate", shard, **args) for shard in self._shards.all))

    async def take_starts(self, lane: str, wanted: int) -> tuple[int, int]:
        """How many jobs the rate limit lets start now, and the milliseconds until it lets another."""
        if "rate_limit" not in await self.ensure(lane):
            self._recent.forget(lane)  # the limit may be newer than the row remembered
        if (rate := (await self.ensure(lane)).get("rate_limit")) is None:
            return wanted, 0
        burst = 1 + rate * _BURST_SECONDS
        taken, wait_ms = await self._shards.run(
            "tokens", 0, name=f"start:{lane}", rate=rate, burst=burst, wanted=wanted
        )
        return taken, wait_ms

    async def _update(self, lane: str, changes: dict[str, Any], action: Action | None = None) -> Row:
        jobs_topic(self._shards.settings.namespace, lane)  # refuses a name that Kafka could not take

        def change(row: Row | None) -> Row:
            now = int(self._shards.clock.now())
            row = row or {"created_ms": now, "updated_ms": now, "version": 0}
            changed = {name: value for name, value in {**row, **changes}.items() if value is not None}
            return row if changed == row else {**changed, "updated_ms": now, "version": row["version"] + 1}

        # No queue is ever deleted, so one that has been seen needs no room.
        tenant = split_lane(lane)[0]
        quota = None if lane in self._seen else (await self._tenants.get(tenant) or {}).get("max_queues")
        share = Share(lane_of(tenant, ""), quota) if quota else None
        try:
            row = await self._table.update(lane, change, action, share) or {}
        except ShareFull:
            raise InvalidInput(f"queue_name: a new queue would pass the tenant's max_queues of {quota}") from None
        except TableFull:
            most = self._shards.settings.max_queues
            raise InvalidInput(f"queue_name: the cluster already has {most} queues (TICKWHEEL_MAX_QUEUES)") from None
        self._seen.add(lane)
        return row
