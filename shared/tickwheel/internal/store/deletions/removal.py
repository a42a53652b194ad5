"""Taking jobs and schedules off every shard, in small batches. Each step is safe to repeat."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from tickwheel.errors import Conflict
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store.backup.keyspace import scan_keys
from tickwheel.internal.store.cluster.tables import Action
from tickwheel.internal.store.ids import id_tail, shard_prefix
from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard
from tickwheel.internal.store.queries.contents import count_contents
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.schedules import Schedules

_JOBS_AT_ONCE = 500
_SCHEDULES_AT_ONCE = 20
_MOST_QUEUES_NAMED = 10


class Removed(NamedTuple):
    """`stopping` has the running jobs that stay for now, because each holds a key."""

    jobs: int
    stopping: list[str]


class Removal:
    def __init__(self, shards: Shards, schedules: Schedules) -> None:
        self._shards = shards
        self._schedules = schedules

    async def refuse_unless_idle(self, what: str, queue_ids: Sequence[str]) -> None:
        contents = await count_contents(self._shards, queue_ids)
        busy = {split_queue_id(id)[1]: each for id, each in contents.items() if each.unfinished or each.schedules}
        if not busy:
            return
        jobs, schedules = sum(each.unfinished for each in busy.values()), sum(each.schedules for each in busy.values())
        counts = {"unfinished job": jobs, "schedule": schedules}
        in_the_way = " and ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)
        raise Conflict(
            f"{what} has {in_the_way}; to delete those too, give delete_jobs=true (--delete-jobs)",
            details={"unfinished_jobs": jobs, "schedules": schedules, "queues": sorted(busy)[:_MOST_QUEUES_NAMED]},
        )

    async def take_marks(self) -> list[bytes]:
        """Return a mark for each shard, as lua_lib/marks.lua explains."""
        marks: list[bytes] = await asyncio.gather(
            *(self._shards.run("deletions/take_mark", shard, id_tail=id_tail(shard)) for shard in self._shards.all)
        )
        return marks

    async def remove_schedules(self, queue_id: str, actor: str, created_by_ms: int | None = None) -> None:
        tenant = split_queue_id(queue_id)[0]
        args = {"queue_id": queue_id, "created_by": created_by_ms or "+inf", "limit": _SCHEDULES_AT_ONCE}

        async def remove(shard: int, id: str, name: str) -> None:
            event = Action("schedule_deleted", {"tenant": tenant, "schedule": name, "schedule_id": id, "actor": actor})
            await self._shards.run_durably("schedules/delete", shard, id=id, event=event)
            await self._schedules.bind_names(tenant, [(name, id, "")])

        for shard in self._shards.all:
            while found := await self._shards.run("deletions/find_schedules", shard, **args):
                await asyncio.gather(*(remove(shard, id.decode(), name.decode()) for id, name in found))

    async def remove_jobs(
        self, queue_id: str, details: dict[str, str] | None, marks: Sequence[bytes] = (), *, with_holders: bool = False
    ) -> Removed:
        """Delete a queue's jobs. remove_jobs.lua explains the arguments."""
        args = {"queue_id": queue_id, "details": details, "with_holders": with_holders, "limit": _JOBS_AT_ONCE}
        total, stopping = 0, list[str]()
        # The shards take turns, so that other calls never wait behind more than one batch.
        for shard in self._shards.all:
            # Jobs move between indexes meanwhile, so a shard is done only when a whole walk finds none.
            while (walk := await self._walk(shard, args | {"mark": marks[shard] if marks else None})).jobs:
                total += walk.jobs
            stopping += walk.stopping
        return Removed(total, stopping)

    async def remove_stopped(self, queue_id: str, ids: Sequence[str], details: dict[str, str]) -> list[str]:
        """Delete the key holders that have stopped, and return the others."""
        stopping = []
        for shard, batch in batches_by_shard(ids, self._shards.count):
            _, running, _ = await self._shards.run_durably(
                "deletions/remove_jobs", shard, queue_id=queue_id, ids=batch, details=details
            )
            stopping += [id.decode() for id in running]
        return stopping

    async def remove_idempotency_records(self, of: str, marks: Sequence[bytes] = ()) -> None:
        """Delete the records of a queue or tenant that have outlived their jobs, and so are in no index."""
        async for shard, digests in self.find_keys("idempotency:", "*"):
            mark = marks[shard] if marks else None
            await self._shards.run_durably(
                "deletions/remove_idempotency_records", shard, digests=digests, of=of, mark=mark
            )

    async def find_keys(self, start: str, pattern: str) -> AsyncIterator[tuple[int, list[bytes]]]:
        """Yield batches of the Redis keys that match, each as a shard and the names without their `start`."""
        namespace, count = self._shards.settings.namespace, self._shards.count
        shards = {shard_prefix(namespace, shard, count).encode(): shard for shard in self._shards.all}
        async for page in scan_keys(self._shards, start + pattern):
            names = defaultdict(list)
            for prefix, name in page:
                names[shards[prefix]].append(name.removeprefix(start.encode()))
            for batch in names.items():
                yield batch

    async def _walk(self, shard: int, args: dict[str, Any]) -> Removed:
        total, stopping, cursor = 0, set[bytes](), [0, 0, 0]
        while cursor:
            deleted, running, cursor = await self._shards.run_durably(
                "deletions/remove_jobs", shard, cursor=cursor, **args
            )
            total += deleted
            stopping.update(running)
        return Removed(total, sorted(id.decode() for id in stopping))
