"""Reading stored jobs, and an operator's transitions on them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import orjson

from tickwheel.errors import Conflict, NotFound
from tickwheel.internal.model.attempt_log import Progress
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.step_names import StepsToClear
from tickwheel.internal.store.ids import is_id, shard_of
from tickwheel.internal.store.jobs.state import (
    PROCESSING,
    STATUS_NAMES,
    LogEntry,
    State,
    unpack_log_entry,
    unpack_state,
)
from tickwheel.internal.store.redis.shards import Shards

WHOLE_LOG = 5000
_BATCH = 500


class StoredJob(NamedTuple):
    id: str
    state: State
    body: dict[str, Any]
    result: Any
    log: list[LogEntry]
    # This is "paused", "limited" or "".
    queue_mode: str
    # This is true of a dead letter that was read from Kafka.
    is_moved: bool = False
    progress: Progress | None = None


def no_such_job(id: str) -> NotFound:
    return NotFound(f"there is no job {id[:80]!r}; a finished job is kept for a limited time")


class Jobs:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def get(self, tenant: str, id: str, *, entries: int = 10) -> StoredJob:
        if found := await self.read(tenant, [id], entries=entries):
            return found[id]
        raise no_such_job(id)

    async def read(
        self, tenant: str | None, ids: Iterable[str], *, entries: int = 10, brief: bool = False
    ) -> dict[str, StoredJob]:
        """Return those of the jobs that are the tenant's, or with None anyone's, with their newest log entries."""
        found = {}
        batches = batches_by_shard(ids, self._shards.count)
        replies = await asyncio.gather(*(self._read_rows(*batch, entries=entries, brief=brief) for batch in batches))
        for (_, batch), rows in zip(batches, replies, strict=True):
            for id, row in zip(batch, rows, strict=True):
                if row and tenant in (split_queue_id((state := unpack_state(row[0])).queue_id)[0], None):
                    body, result, log = orjson.loads(row[1] or b"{}"), orjson.loads(row[2] or b"null"), row[3]
                    mode, progress = (row[4] or b"").decode(), Progress(*orjson.loads(row[5])) if row[5] else None
                    found[id] = StoredJob(
                        id, state, body, result, list(map(unpack_log_entry, log)), mode, progress=progress
                    )
        return found

    async def read_states(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Return the packed states of those jobs that exist, whoever's they are."""
        replies = await self._on_shards("jobs/read_states", ids)
        return {id: state for batch, states in replies for id, state in zip(batch, states, strict=True) if state}

    async def cancel(
        self, tenant: str, id: str, actor: str, *, force: bool = False, free_idempotency_key: bool = False
    ) -> None:
        if not is_id(id, self._shards.count):
            raise no_such_job(id)
        args = _cancel_arguments(tenant, actor, free_idempotency_key)
        verdict = await self._shards.run_durably("jobs/cancel", shard_of(id), id=id, force=force, **args)
        if verdict == b"missing":
            raise no_such_job(id)
        if verdict == b"held":
            raise Conflict(
                f"job {id} is cancelled, but its idempotency key is still held, because its producer may send the job "
                "again; free the key once the outbox's relay has finished with the job's row"
            )
        if verdict == PROCESSING:
            raise Conflict(f"job {id} has started; cancel it with force to stop it")
        if verdict in STATUS_NAMES:
            raise Conflict(f"job {id} has already ended as {STATUS_NAMES[verdict]}")

    async def cancel_many(
        self, tenant: str, ids: Iterable[str], actor: str, *, free_idempotency_key: bool = False
    ) -> int:
        """Cancel those of the jobs that are neither running nor ended, and count them."""
        args, count = _cancel_arguments(tenant, actor, free_idempotency_key), 0
        # Shards take turns, since Redis answers nobody until it has run every call that is waiting.
        for shard, batch in batches_by_shard(ids, self._shards.count):
            count += await self._shards.run_durably("jobs/cancel_many", shard, ids=batch, **args)
        return count

    async def act_on_dead_letters(
        self,
        tenant: str,
        ids: Sequence[str],
        action: Literal["retry", "purge"],
        actor: str,
        clear_steps: StepsToClear | None = None,
    ) -> list[str]:
        """Retry or purge dead letters. Returns those of the ids that were the tenant's dead letters."""
        args = {"tenant": tenant, "action": action, "details": action_details(actor, clear_steps)}
        batches = batches_by_shard(ids, self._shards.count)
        calls = (self._shards.run_durably("jobs/dead_letters", shard, ids=ids, **args) for shard, ids in batches)
        return [id.decode() for done in await asyncio.gather(*calls) for id in done]

    async def _read_rows(self, shard: int, ids: list[str], **args: Any) -> list[Any]:
        rows: list[Any] = []
        while len(rows) < len(ids):
            rows += await self._shards.run("jobs/read_jobs", shard, ids=ids[len(rows) :], **args)
        return rows

    async def _on_shards(self, script: str, ids: Iterable[str], **args: Any) -> list[tuple[list[str], Any]]:
        batches = batches_by_shard(ids, self._shards.count)
        replies = await asyncio.gather(*(self._shards.run(script, shard, ids=ids, **args) for shard, ids in batches))
        return [(ids, reply) for (_, ids), reply in zip(batches, replies, strict=True)]


def _cancel_arguments(tenant: str, actor: str, free_idempotency_key: bool) -> dict[str, Any]:
    details = {"reason": f"cancelled with the API key {actor}", "actor": actor}
    return {"tenant": tenant, "details": details, "free_idempotency_key": free_idempotency_key}


def action_details(actor: str, clear_steps: StepsToClear | None) -> dict[str, Any]:
    """Return what lua_lib/dead_letters.lua acts on and records."""
    if not clear_steps:
        return {"actor": actor}
    return {"actor": actor, "cleared_steps": clear_steps if clear_steps == "all" else list(dict.fromkeys(clear_steps))}


def batches_by_shard(ids: Iterable[str], shards: int) -> list[tuple[int, list[str]]]:
    """Group ids for scripts, leaving out repeats and whatever is not an id."""
    of_shard = defaultdict(list)
    for id in dict.fromkeys(ids):
        if is_id(id, shards):
            of_shard[shard_of(id)].append(id)
    return [(shard, ids[at : at + _BATCH]) for shard, ids in of_shard.items() for at in range(0, len(ids), _BATCH)]
