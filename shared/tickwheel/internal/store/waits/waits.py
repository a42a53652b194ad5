"""A job's waits: beginning them, seeing whether they are over, and signals."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from tickwheel.errors import Conflict, LeaseLost, TooLarge
from tickwheel.internal.model.values import steps_are_full, too_many_waits
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.state import STATUS_NAMES
from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard, no_such_job
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.workflows.batched_calls import BatchedCalls

_SIGNAL_BYTES_AT_ONCE = 2 * 1024 * 1024

Look = (
    tuple[Literal["over"], bytes] | tuple[Literal["children_ended"], str] | tuple[Literal["waiting", "unstarted"], None]
)


class Waits:
    def __init__(self, shards: Shards, stored_format: StoredFormat) -> None:
        self._shards = shards
        self._format = stored_format
        limits = {"most_waits": shards.settings.max_waits, "most_bytes": shards.settings.max_steps_bytes}
        self._looks = BatchedCalls(lambda shard, waits: shards.run_durably("waits/wait", shard, waits=waits, **limits))

    async def look(self, id: str, lease_id: str, kind: str, name: str, times: dict[str, int]) -> Look:
        """Begin a wait if it is new, and say how it stands. `times` may have `ms` from now, or the time `at`."""
        await self._format.require("waiting inside a handler")
        answer = await self._looks.ask(shard_of(id), {"id": id, "lease": lease_id, "kind": kind, "name": name, **times})
        if isinstance(answer, list):
            return ("over", answer[0]) if answer[0] else ("children_ended", answer[1].decode())
        if answer == b"lost":
            raise LeaseLost(f"this attempt no longer holds job {id}, so the wait {name!r} belongs to another")
        if answer == b"too_many_waits":
            raise too_many_waits(self._shards.settings.max_waits)
        if answer == b"full":
            raise steps_are_full(self._shards.settings.max_steps_bytes)
        return "waiting" if answer == b"waiting" else "unstarted", None

    async def signal(self, tenant: str, id: str, name: str, value: bytes, actor: str) -> bool:
        """Return False if the job has had a signal of that name before."""
        verdict = (await self._signal(tenant, [id], name, value, actor)).get(id, b"missing")
        if verdict == b"missing":
            raise no_such_job(id)
        if verdict == b"full":
            raise self._full(id)
        if verdict in STATUS_NAMES:
            raise Conflict(f"job {id} has already ended as {STATUS_NAMES[verdict]}")
        return verdict == b"sent"

    async def signal_many(self, tenant: str, ids: Iterable[str], name: str, value: bytes, actor: str) -> list[str]:
        """Return those of the jobs that now have a signal of that name. One that has no room raises, after the rest."""
        verdicts = await self._signal(tenant, ids, name, value, actor)
        for id in (id for id, verdict in verdicts.items() if verdict == b"full"):
            raise self._full(id)
        return [id for id, verdict in verdicts.items() if verdict in (b"sent", b"repeat")]

    async def read(self, id: str, prefix: str = "", most_bytes: float = math.inf) -> dict[str, bytes]:
        """Return the fields of a job's waits that start so, without that start. It stops once past `most_bytes`."""
        flat = await self._scan(id, "waits", f"{prefix}*", most_bytes)
        return {name.decode().removeprefix(prefix): value for name, value in zip(flat[::2], flat[1::2], strict=True)}

    async def steps(self, id: str) -> dict[str, bytes]:
        flat = await self._scan(id, "steps", "?*")
        return dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))

    async def watchers(self, id: str) -> list[str]:
        return sorted({each.decode() for each in await self._scan(id, "watchers", "*")})

    async def _scan(self, id: str, of: str, match: str, most_bytes: float = math.inf) -> list[bytes]:
        cursor, found, size = None, list[bytes](), 0
        while cursor != b"0" and size <= most_bytes:
            cursor, some = await self._shards.run(
                "waits/read", shard_of(id), id=id, of=of, match=match, cursor=cursor or b"0"
            )
            found, size = found + some, size + sum(map(len, some[1::2]))
        return found

    async def _signal(self, tenant: str, ids: Iterable[str], name: str, value: bytes, actor: str) -> dict[str, bytes]:
        await self._format.require("a signal")
        settings, verdicts, at_once = (
            self._shards.settings,
            dict[str, bytes](),
            max(1, _SIGNAL_BYTES_AT_ONCE // len(value)),
        )
        args: dict[str, Any] = {
            "tenant": tenant,
            "name": name,
            "value": value,
            "details": {"signal": name, "actor": actor},
        }
        args |= {"most_signals": settings.max_waits, "most_bytes": settings.max_steps_bytes}
        for shard, batch in batches_by_shard(ids, self._shards.count):
            for some in (batch[first : first + at_once] for first in range(0, len(batch), at_once)):
                replies = await self._shards.run_durably("waits/signal", shard, ids=some, **args)
                verdicts.update(zip(some, replies, strict=True))
        return verdicts

    def _full(self, id: str) -> TooLarge:
        return TooLarge(f"job {id} has no room for more signals (TICKWHEEL_MAX_WAITS, TICKWHEEL_MAX_STEPS_BYTES)")
