"""Deleting a queue.

A queue is made by naming it, so submits are not refused while it is deleted. Instead the deletion takes only what was
there when it began. Whatever comes later is kept, and belongs to a new queue of the same name.

The queue's row goes last, so an interrupted deletion can be repeated. A planner that still remembers the row can store
a job without making it again. So the deletion waits until every planner has forgotten it, and looks once more. In case
it dies first, or a planner stalls, it leaves a note for dispatchers, which go on looking for ten minutes.
"""

import asyncio
from collections.abc import Awaitable, Callable

from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store.cluster.queues import FRESH_SECONDS, Queues
from tickwheel.internal.store.cluster.tables import Action, Row, Table
from tickwheel.internal.store.deletions.removal import Removal
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.queries.contents import count_contents
from tickwheel.internal.store.redis.shards import Shards

_KEEP_NOTE_MS = 600_000
_REASON = "its queue was deleted"


class QueueDeletion:
    """A note has `began_ms`, `ended_ms`, and in `stopping` the key holders that were still running."""

    def __init__(self, shards: Shards, stored_format: StoredFormat, queues: Queues, removal: Removal) -> None:
        self._shards = shards
        self._format = stored_format
        self._queues = queues
        self._removal = removal
        self._notes = Table(shards, "deleted-queues")
        self._wait: Callable[[float], Awaitable[None]] = asyncio.sleep

    async def delete(self, queue_id: str, actor: str, *, delete_jobs: bool = False) -> None:
        await self._queues.get(queue_id)
        await self._format.require("deleting a queue")
        tenant, name = split_queue_id(queue_id)
        marks, began_ms = await self._removal.take_marks(), int(self._shards.clock.now())
        if delete_jobs:
            await self._removal.remove_schedules(queue_id, actor, began_ms)
        else:
            await self._removal.refuse_unless_idle(f"the queue {name!r}", [queue_id])
        details = {"reason": _REASON, "actor": actor} if delete_jobs else None
        removed = await self._removal.remove_jobs(queue_id, details, marks)
        await self._removal.remove_idempotency_records(queue_id, marks)

        note = {"began_ms": began_ms, "ended_ms": int(self._shards.clock.now()), "stopping": removed.stopping}
        await self._notes.update(queue_id, lambda _: note)
        about = {"tenant": tenant, "queue_name": name, "actor": actor, "deleted_jobs": removed.jobs}
        await self._queues.remove(queue_id, Action("queue_deleted", about))
        await self._settle({queue_id: note})
        await self._wait(FRESH_SECONDS)
        await self._settle({queue_id: note})

    async def follow_up(self) -> None:
        """Delete the key holders that have stopped, and make again any deleted queue that has been given work."""
        if not (notes := await self._notes.read()):
            return
        existing = await self._queues.of_tenant(None)
        await self._settle({id: note for id, note in notes.items() if note["stopping"] or id not in existing})
        for queue_id, note in notes.items():
            if not note["stopping"] and self._shards.clock.now() > note["ended_ms"] + _KEEP_NOTE_MS:
                await self._replace_note(queue_id, note, None)

    async def recently_deleted(self, tenant: str) -> list[str]:
        return [queue_id for queue_id in await self._notes.read() if split_queue_id(queue_id)[0] == tenant]

    async def drop_note(self, queue_id: str) -> None:
        await self._notes.update(queue_id, lambda _: None)

    async def _settle(self, notes: dict[str, Row]) -> None:
        stopping = {}
        for queue_id, note in notes.items():
            stopping[queue_id] = await self._removal.remove_stopped(queue_id, note["stopping"], {"reason": _REASON})
            if len(stopping[queue_id]) < len(note["stopping"]):
                await self._replace_note(queue_id, note, note | {"stopping": stopping[queue_id]})
        for queue_id, contents in (await count_contents(self._shards, list(notes))).items():
            if sum(contents) > len(stopping[queue_id]):
                await self._queues.revive(queue_id, notes[queue_id]["began_ms"])

    async def _replace_note(self, queue_id: str, seen: Row, new: Row | None) -> None:
        await self._notes.update(queue_id, lambda note: new if note == seen else note)
