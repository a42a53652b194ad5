"""Reading stored workflows, an operator's changes to them, and their retention."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from typing import Literal

import msgpack

from tickwheel.errors import Conflict, NotFound
from tickwheel.internal.store.ids import is_id, shard_of
from tickwheel.internal.store.queries.merging import FIRST_PAGE, Position, Source, merge
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.workflows.stored_workflow import Header, StoredMember, unpack_header, unpack_member

STORED_STATUSES = ("running", "completed", "failed", "cancelled")
_FIELDS_AT_ONCE = 1000
_DELETED_AT_ONCE = 500


def no_such_workflow(id: str) -> NotFound:
    return NotFound(f"there is no workflow {id[:80]!r}; one that has ended is kept for a limited time")


class Workflows:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def get(self, tenant: str, id: str) -> Header:
        if (header := (await self.headers([id])).get(id)) and header.tenant == tenant:
            return header
        raise no_such_workflow(id)

    async def headers(self, ids: Iterable[str]) -> dict[str, Header]:
        return {id: unpack_header(id, packed) for id, packed in (await self.field_of_each(ids, "header")).items()}

    async def field_of_each(self, ids: Iterable[str], field: str) -> dict[str, bytes]:
        by_shard = defaultdict(list)
        for id in ids:
            if is_id(id, self._shards.count):
                by_shard[shard_of(id)].append((id, field))
        replies = await asyncio.gather(*(self._read(shard, wanted) for shard, wanted in by_shard.items()))
        return {
            id: value
            for wanted, values in zip(by_shard.values(), replies, strict=True)
            for (id, _), value in zip(wanted, values, strict=True)
            if value
        }

    async def members(self, id: str, places: Sequence[int]) -> list[StoredMember]:
        found = await self.read_places(id, "member", places)
        if not all(found):
            raise no_such_workflow(id)
        return [unpack_member(id, place, packed) for place, packed in zip(places, found, strict=True)]

    async def read_places(
        self, id: str, what: Literal["member", "job", "result", "reason"], places: Sequence[int]
    ) -> list[bytes]:
        """Return one field of each of these members, with the empty string where it has none."""
        return await self._read(shard_of(id), [(id, f"{what}:{place}") for place in places])

    async def queue_ids_to_retry(self, header: Header) -> set[str]:
        jobs = await self.read_places(header.id, "job", header.failed_places)
        return {msgpack.unpackb(job, raw=True)[0].decode() for job in jobs if job}

    async def newest(self, tenant: str, statuses: Sequence[str], after: Position | None) -> AsyncIterator[Position]:
        async def read_on(shard: int, status: str, after: Position, count: int) -> list[Position]:
            args = {"tenant": tenant, "statuses": [status], "after": after, "count": count}
            return _positions((await self._shards.run("workflows/page", shard, **args))[0])

        replies = await self._shards.sweep_all(
            "workflows/page", tenant=tenant, statuses=statuses, after=after, count=FIRST_PAGE
        )
        sources = [
            Source(_positions(flat), FIRST_PAGE, partial(read_on, shard, status))
            for shard, reply in enumerate(replies)
            for status, flat in zip(statuses, reply, strict=True)
        ]
        return merge(sources, ascending=False)

    async def change(self, tenant: str, id: str, action: Literal["cancel", "retry"], actor: str) -> None:
        if not is_id(id, self._shards.count):
            raise no_such_workflow(id)
        details = {"actor": actor}
        if action == "cancel":
            details["reason"] = f"its workflow was cancelled with the API key {actor}"
        verdict = await self._shards.run_durably(
            "workflows/change", shard_of(id), shard=shard_of(id), tenant=tenant, id=id, action=action, details=details
        )
        if verdict == b"missing":
            raise no_such_workflow(id)
        if verdict == b"running":
            raise Conflict(f"workflow {id} is still running; it can be retried once all its jobs have ended")
        if verdict != b"done":
            raise Conflict(f"workflow {id} has already ended as {verdict.decode()}")

    async def apply_retention(self, shard: int, *, make_room: bool = False) -> int:
        """Delete a batch of workflows that are past retention, or with `make_room` any that did not fail."""
        settings = self._shards.settings
        deleted: int = await self._shards.run(
            "workflows/apply_retention",
            shard,
            limit=_DELETED_AT_ONCE,
            keep_ms=0 if make_room else settings.keep_finished_seconds * 1000,
            keep_dead_ms=settings.keep_dead_letters_seconds * 1000,
            keep_members=settings.keep_finished_jobs // settings.shards,
        )
        return deleted

    async def _read(self, shard: int, wanted: list[tuple[str, str]]) -> list[bytes]:
        values: list[bytes] = []
        while len(values) < len(wanted):
            flat = [part for pair in wanted[len(values) : len(values) + _FIELDS_AT_ONCE] for part in pair]
            values += [value or b"" for value in await self._shards.run("workflows/read", shard, wanted=flat)]
        return values


def _positions(flat: list[bytes]) -> list[Position]:
    return [Position(float(score), id.decode()) for id, score in zip(flat[::2], flat[1::2], strict=True)]
