"""Storing and reading the lines that attempts log, and their progress."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgpack
import orjson

from tickwheel.internal.model.attempt_log import BYTES_BESIDE, Chunk, Line, Unsent, read_lines
from tickwheel.internal.store.ids import digest, shard_of
from tickwheel.internal.store.jobs.limits import limit_arguments, over_limit
from tickwheel.internal.store.redis.shards import RedisFull, Shards

# lua_lib/log_lines.lua has the same layout.
_CHUNK_HEAD = struct.Struct("<dIIId")
_MOST_BYTES = 1024 * 1024


class Report(NamedTuple):
    id: str
    lease_id: str
    unsent: Unsent


class Logs:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def append(self, shard: int, reports: Sequence[Report]) -> None:
        """Store what is new in an executor's reports. Those of attempts that have lost their leases are dropped."""
        for batch in _in_batches(reports):
            await self._append(shard, batch)

    async def append_last(self, report: Report, tenant: str, request: str | None) -> bool:
        """Store an HTTP worker's lines after those that it sent before. Returns False if it has lost its lease.

        `request` stands for its Idempotency-Key.
        """
        name = request and digest(request, report.id, report.lease_id)
        limits = limit_arguments(self._shards.settings)
        verdict = await self._append(
            shard_of(report.id), [report], goes_last=True, request=name, tenant=tenant, **limits
        )
        if verdict == b"no_room":
            raise over_limit(verdict)
        return verdict == b"stored"

    async def read(self, id: str, after: int = 0, tail: int | None = None) -> list[Line]:
        """Return the lines numbered above `after`, or the last `tail` of those. The caller checks the tenant."""
        after, chunks = await self._shards.run("logs/read", shard_of(id), id=id, after=after, tail=tail)
        return list(read_lines(map(_unpack_chunk, chunks), after))

    async def _append(self, shard: int, reports: Sequence[Report], **args: Any) -> bytes:
        # No replica is waited for. The attempt's outcome follows, and a replica that has that has these too.
        run = self._shards.run
        args["most_bytes"] = self._shards.settings.max_log_bytes
        try:
            verdict: bytes = await run("logs/append", shard, reports=[_packed(each, True) for each in reports], **args)
        except RedisFull:
            verdict = await run("logs/note_refused", shard, reports=[_packed(each, False) for each in reports], **args)
        return verdict


def _in_batches(reports: Sequence[Report]) -> Iterator[Sequence[Report]]:
    first = size = 0
    for end, report in enumerate(reports, 1):
        size += 1024 + sum(chunk.size for chunk in report.unsent.chunks)
        if size >= _MOST_BYTES or end == len(reports):
            yield reports[first:end]
            first, size = end, 0


def _packed(report: Report, with_lines: bool) -> dict[str, Any]:
    chunks, progress = report.unsent
    return {
        "id": report.id,
        "lease": report.lease_id,
        "progress": progress and orjson.dumps(tuple(progress)),
        "chunks": [
            (each.start, each.count, each.size, each.at_ms, msgpack.packb(each.runs))
            if with_lines
            else (each.start, each.count, BYTES_BESIDE, each.at_ms, b"")
            for each in chunks
        ],
    }


def _unpack_chunk(packed: bytes) -> tuple[int, Chunk]:
    start, count, size, attempt, at_ms = _CHUNK_HEAD.unpack_from(packed)
    runs = packed[_CHUNK_HEAD.size :]
    return attempt, Chunk(int(start), int(at_ms), count, size, msgpack.unpackb(runs) if runs else [])
