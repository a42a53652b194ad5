"""An operator's changes to when a job will start: its time and its priority."""

from collections.abc import Iterable

from tickwheel.errors import Conflict, TickwheelError
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.ids import is_id, shard_of
from tickwheel.internal.store.jobs.state import PROCESSING, STATUS_NAMES
from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard, no_such_job
from tickwheel.internal.store.redis.shards import Shards


class Reordering:
    def __init__(self, shards: Shards, format: StoredFormat) -> None:
        self._shards = shards
        self._format = format

    async def reschedule(self, tenant: str, id: str, at_ms: int, actor: str) -> None:
        if not is_id(id, self._shards.count):
            raise no_such_job(id)
        verdict = await self._shards.run_durably(
            "jobs/reschedule", shard_of(id), tenant=tenant, id=id, at=at_ms, details={"actor": actor}
        )
        if verdict == b"expires":
            raise Conflict(f"scheduled_at: job {id} would expire before that time; submit a new job instead")
        if verdict == b"suspended":
            raise Conflict(f"job {id} is in the middle of a wait, which its handler decides; signal or cancel it")
        if verdict != b"moved":
            raise _refusal(id, verdict)

    async def set_priority(self, tenant: str, id: str, priority: int, actor: str) -> int:
        """Return the priority that the job had."""
        answer = (await self._set_priorities(tenant, [id], priority, actor) or [b"missing"])[0]
        if isinstance(answer, bytes):
            raise _refusal(id, answer)
        return answer

    async def set_priority_of_many(self, tenant: str, ids: Iterable[str], priority: int, actor: str) -> int:
        """Count the jobs whose priority changed. Those that are running or have ended are left alone."""
        answers = await self._set_priorities(tenant, ids, priority, actor)
        return sum(isinstance(answer, int) and answer != priority for answer in answers)

    async def _set_priorities(self, tenant: str, ids: Iterable[str], priority: int, actor: str) -> list[int | bytes]:
        if priority:
            await self._format.require("priority")
        args = {"tenant": tenant, "priority": priority, "details": {"actor": actor, "priority": priority}}
        answers = []
        for shard, batch in batches_by_shard(ids, self._shards.count):
            answers += await self._shards.run_durably("jobs/set_priority", shard, ids=batch, **args)
        return answers


def _refusal(id: str, verdict: bytes) -> TickwheelError:
    if verdict == PROCESSING:
        return Conflict(f"job {id} has started")
    if verdict in STATUS_NAMES:
        return Conflict(f"job {id} has already ended as {STATUS_NAMES[verdict]}")
    return no_such_job(id)
