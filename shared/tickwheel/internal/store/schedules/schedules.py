"""Finding stored schedules, planning them, and reading their history."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgpack

from tickwheel.errors import NotFound
from tickwheel.internal.store.ids import id_tail, is_id, shard_for, shard_of
from tickwheel.internal.store.jobs.limits import outbox_limit
from tickwheel.internal.store.jobs.state import STATUS_NAMES
from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.stored_schedule import Damaged, Progress, StoredSchedule

_BATCH = 500
# Few schedules go in one call, because each may have thousands of late jobs to read.
_JUDGED_AT_ONCE = 10


class HistoryRow(NamedTuple):
    """One due time of a schedule.

    `status` is None while the job is still stored, and must then be read from the job.
    """

    scheduled_ms: int
    job_id: str | None
    status: str | None = None
    reason: str | None = None
    started_ms: int = 0
    ended_ms: int = 0


class Unplanned(NamedTuple):
    schedules: list[StoredSchedule]
    now_ms: int
    next_ms: int | None


class Schedules:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def get(self, tenant: str, id_or_name: str, *, durably: bool = False) -> StoredSchedule:
        by_id = (await self.read([id_or_name], durably=durably)).get(id_or_name)
        try:
            if by_id and by_id.tenant == tenant:
                return by_id
        except Damaged:
            pass  # only its name can now say whose it is
        [id] = await self.bind_names(tenant, [(id_or_name,)])
        if (by_name := (await self.read([id], durably=durably)).get(id)) and by_name.is_named(id_or_name):
            return by_name
        raise NotFound(f"there is no schedule with the id or name {id_or_name[:255]!r}")

    async def read(
        self, ids: Iterable[str], *, progress: bool = True, durably: bool = False
    ) -> dict[str, StoredSchedule]:
        """Read schedules by id.

        Read `durably` before a change, because the repeat of a change that no replica has yet finds nothing to write.
        """
        run = self._shards.run_durably if durably else self._shards.run

        async def read(shard: int, ids: list[str]) -> list[Any]:
            rows: list[Any] = []
            while len(rows) < len(ids):
                rows += (await run("schedules/read", shard, ids=ids[len(rows) :], progress=progress))[0]
            return rows

        replies = await asyncio.gather(*(read(*batch) for batch in batches_by_shard(ids, self._shards.count)))
        return {schedule.id: schedule for schedule in (_schedule(row) for rows in replies for row in rows if row[1])}

    async def named(self, tenant: str, names: Sequence[str]) -> dict[str, StoredSchedule]:
        """Return the schedules that have these names, by name."""
        ids = await self.bind_names(tenant, [(name,) for name in names])
        found = await self.read(ids, progress=False)
        return {
            name: found[id] for name, id in zip(names, ids, strict=True) if id in found and found[id].is_named(name)
        }

    async def of_owner(self, tenant: str, owner: str) -> list[StoredSchedule]:
        replies = await self._shards.sweep_all("schedules/owned", tenant=tenant, owner=owner)
        return list((await self.read((id.decode() for ids in replies for id in ids), progress=False)).values())

    async def bind_names(self, tenant: str, entries: Sequence[tuple[str, ...]]) -> list[str]:
        """Run bind_names.lua on the shard of each name. Returns each name's id, or ""."""
        places = defaultdict(list)
        for place, entry in enumerate(entries):
            places[shard_for(tenant, entry[0], self._shards.count)].append(place)
        ids = [""] * len(entries)

        async def bind(shard: int, batch: list[int]) -> None:
            names = [entries[place] for place in batch]
            reply = await self._shards.run_durably("schedules/bind_names", shard, tenant=tenant, names=names)
            for place, id in zip(batch, reply, strict=True):
                ids[place] = id.decode()

        await asyncio.gather(
            *(bind(shard, all[at : at + _BATCH]) for shard, all in places.items() for at in range(0, len(all), _BATCH))
        )
        return ids

    async def next_looks(self, shards: Iterable[int]) -> dict[int, int]:
        """Return when each shard that has any schedule to plan next needs a planner."""
        replies = await self._shards.sweep("schedules/read", shards, ids=[])
        return {shard: at_ms for shard, (_, at_ms) in replies.items() if at_ms is not False}

    async def unplanned(self, shard: int, limit: int) -> Unplanned:
        (rows, next_ms), now_ms = await self._shards.run_timed("schedules/read", shard, {"limit": limit})
        return Unplanned(list(map(_schedule, rows)), now_ms, None if next_ms is False else next_ms)

    async def late_occurrences(self, shard: int, ids: Sequence[str]) -> dict[str, list[tuple[int, str]]]:
        """Return each schedule's jobs that are past their grace, as (due time, job id), oldest first."""
        replies = []
        for first in range(0, len(ids), _JUDGED_AT_ONCE):
            replies += await self._shards.run(
                "schedules/late_occurrences", shard, ids=ids[first : first + _JUDGED_AT_ONCE]
            )
        return {id: sorted((due, job.decode()) for job, due in late) for id, late in zip(ids, replies, strict=True)}

    async def carry_out(self, shard: int, decisions: Sequence[dict[str, Any]]) -> int | None:
        """Apply a planner's decisions (see plan.lua). Returns how many were current, or None if the outbox is full."""
        args = {"id_tail": id_tail(shard), "outbox_limit": outbox_limit(self._shards.settings)}
        done: int = await self._shards.run_durably("schedules/plan", shard, decisions=decisions, **args)
        return None if done is False else done

    async def history(self, id: str, offset: int, limit: int, up_to_ms: int | None = None) -> list[HistoryRow]:
        flat = await self._shards.run(
            "schedules/read_history", shard_of(id), id=id, skip=offset, count=limit, up_to=up_to_ms
        )
        return [self._history_row(row, int(float(at))) for row, at in zip(flat[::2], flat[1::2], strict=True)]

    def _history_row(self, row: bytes, scheduled_ms: int) -> HistoryRow:
        if row.isascii() and is_id(row.decode(), self._shards.count):
            return HistoryRow(scheduled_ms, row.decode())
        id, status, reason, started_ms, ended_ms = msgpack.unpackb(row)
        status = STATUS_NAMES.get(status.encode(), status)
        return HistoryRow(scheduled_ms, id or None, status, reason or None, started_ms, ended_ms)


def _schedule(row: list[Any]) -> StoredSchedule:
    id, plan, spec, has_returned, shown = row
    progress = Progress(shown[0].decode() if shown[0] else None, shown[1], shown[2] or None) if shown else Progress()
    return StoredSchedule(id.decode(), plan, spec or b"", has_returned, progress)
