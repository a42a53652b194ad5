"""Deleting a tenant, and making sure that a later one of its name starts clean.

The tenant is first closed to new work, and its row goes last, so an interrupted deletion can be repeated. Its events
may still be in an outbox, and would then be counted. So a note stays behind, and the name is given out again only once
those events have been relayed and the counters cleared.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from tickwheel.errors import Conflict
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.store.cluster.members import workers_of
from tickwheel.internal.store.cluster.queues import FRESH_SECONDS, Queues
from tickwheel.internal.store.cluster.tables import Row, Table
from tickwheel.internal.store.cluster.tenants import REMEMBER_KEY_SECONDS, Tenants
from tickwheel.internal.store.deletions.queue_deletion import QueueDeletion
from tickwheel.internal.store.deletions.removal import Removal
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.webhooks.webhooks import Webhooks

# This outlasts the replies that are kept for the tenant's Idempotency-Keys.
_KEEP_NOTE_MS = 900_000


class TenantDeletion:
    """A note has `ended_ms`, and the `queue_ids` that the tenant had."""

    def __init__(
        self,
        shards: Shards,
        stored_format: StoredFormat,
        tenants: Tenants,
        queues: Queues,
        removal: Removal,
        queue_deletion: QueueDeletion,
        webhooks: Webhooks,
    ) -> None:
        self._shards = shards
        self._format = stored_format
        self._tenants = tenants
        self._queues = queues
        self._removal = removal
        self._queue_deletion = queue_deletion
        self._webhooks = webhooks
        self._notes = Table(shards, "deleted-tenants")
        self._wait: Callable[[float], Awaitable[None]] = asyncio.sleep

    async def delete(self, name: str, actor: str, *, delete_jobs: bool = False) -> None:
        if name == DEFAULT_TENANT:
            raise Conflict(f"the tenant {name!r} cannot be deleted, since the admin key belongs to it")
        created_ms = (await self._tenants.get(name))["created_ms"]
        await self._format.require("deleting a tenant")
        if delete_jobs:
            await self._tenants.set_closed(name, True)
        else:
            await self._close_if_idle(name)
        await self._tenants.revoke_keys(name, actor)
        await self._wait(REMEMBER_KEY_SECONDS)
        if (await self._tenants.all()).get(name, {}).get("created_ms") != created_ms:
            return  # another call has finished the deletion, and the name may be a new tenant's

        queue_ids = await self._queue_ids(name)
        await self._empty(name, queue_ids, actor)
        note = {"ended_ms": await self._tenants.redis_time(), "queue_ids": queue_ids}
        await self._notes.update(name, lambda _: note)
        await self._tenants.remove(name, actor)

    async def create_afresh(self, name: str, quotas: dict[str, Any], actor: str) -> Row:
        """Create a tenant, first clearing away whatever a deleted one of its name has left."""
        note = await self._notes.get(name)
        if note is None or name in await self._tenants.all():
            return await self._tenants.create(name, quotas, actor)
        if not await self._is_relayed(note):
            raise Conflict(
                f"the events of the deleted tenant {name!r} have not all reached Kafka; "
                "try again in a few seconds, and check that a dispatcher is running"
            )
        await self._empty(name, sorted({*note["queue_ids"], *await self._queue_ids(name)}), actor)
        return await self._tenants.create(name, quotas | {"generation": note["ended_ms"]}, actor)

    async def follow_up(self) -> None:
        """Drop the notes that are no longer needed."""
        for name, note in (await self._notes.read()).items():
            if self._shards.clock.now() > note["ended_ms"] + _KEEP_NOTE_MS and await self._is_relayed(note):
                await self._drop_note(name, note)

    async def _close_if_idle(self, name: str) -> None:
        what = f"the tenant {name!r}"
        try:
            await self._removal.refuse_unless_idle(what, await self._queue_ids(name))
            await self._tenants.set_closed(name, True)
            # Planners accept jobs until they next read the row.
            await self._wait(FRESH_SECONDS)
            await self._removal.refuse_unless_idle(what, await self._queue_ids(name))
        except Conflict:
            await self._tenants.set_closed(name, False)
            raise

    async def _queue_ids(self, name: str) -> list[str]:
        return sorted({*await self._queues.of_tenant(name), *await self._queue_deletion.recently_deleted(name)})

    async def _empty(self, name: str, queue_ids: Sequence[str], actor: str) -> None:
        details = {"reason": "its tenant was deleted", "actor": actor}
        for webhook in await self._webhooks.of_tenant(name):
            await self._webhooks.delete(name, webhook["id"], actor)
        for queue_id in queue_ids:
            await self._removal.remove_schedules(queue_id, actor)
        # Running key holders go last, when no job is left to which a key could pass.
        with_holders = [id for id in queue_ids if (await self._removal.remove_jobs(id, details)).stopping]
        for queue_id in with_holders:
            await self._removal.remove_jobs(queue_id, details, with_holders=True)
        await self._removal.remove_idempotency_records(name)
        await self._forget(name)
        for queue_id in queue_ids:
            await self._queue_deletion.drop_note(queue_id)
            await self._queues.remove(queue_id)

    async def _forget(self, name: str) -> None:
        for shard in self._shards.all:
            while await self._shards.run_durably("workflows/apply_retention", shard, tenant=name, limit=200):
                pass
            await self._shards.run_durably("deletions/forget_tenant", shard, tenant=name, workers=workers_of(name))
        async for shard, counters in self._removal.find_keys("tally:", f"*:{name}:*"):
            await self._shards.run_durably("deletions/remove_counters", shard, names=counters)

    async def _is_relayed(self, note: Row) -> bool:
        oldest = await self._shards.sweep_all("deletions/oldest_event")
        return all(at_ms is False or at_ms > note["ended_ms"] for at_ms in oldest)

    async def _drop_note(self, name: str, seen: Row) -> None:
        async for shard, counters in self._removal.find_keys("tally:", f"*:{name}:*"):
            if name not in await self._tenants.all():
                await self._shards.run_durably("deletions/remove_counters", shard, names=counters)
        await self._notes.update(name, lambda note: None if note == seen else note)
