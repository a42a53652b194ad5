"""Moving a schedule from one name to another.

A rename takes three steps on up to three shards: bind the new name, write the schedule, and free the old name. Only the
second decides, because a binding counts only while its schedule has that name. So a crash leaves at worst a binding
that does not count, and whoever next wants the name frees it.

Freeing first raises the schedule's version, which refuses the write of any rename that is under way. A rename that
tries again binds afresh, with a random suffix after the id, so the one who is freeing cannot remove that binding.
"""

import secrets

from tickwheel.errors import Conflict
from tickwheel.internal.store.ids import shard_for, shard_of
from tickwheel.internal.store.redis.shards import Shards


class ScheduleNames:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def reserve(self, tenant: str, name: str, id: str) -> bool:
        """Bind a name to a schedule that is about to take it. Returns False if someone else came in between."""
        seen = await self._swap(tenant, name)
        if seen and not seen.startswith(id) and not await self._rule_out(name, seen):
            raise Conflict(f"name: another schedule is already named {name!r}")
        binding = f"{id}@{secrets.token_hex(8)}"
        return await self._swap(tenant, name, seen=seen, binding=binding) == binding

    async def free(self, tenant: str, name: str) -> None:
        """Remove a name's binding, unless it counts."""
        if (seen := await self._swap(tenant, name)) and await self._rule_out(name, seen):
            await self._swap(tenant, name, seen=seen, binding="")

    async def _rule_out(self, name: str, binding: str) -> bool:
        id = binding.partition("@")[0]
        verdict = await self._shards.run_durably("schedules/rule_out_name", shard_of(id), id=id, name=name)
        if verdict == b"absent":
            verdict = await self._shards.run_durably("schedules/delete", shard_of(id), id=id, only_if_absent=True)
        return bool(verdict != b"present")

    async def _swap(self, tenant: str, name: str, **change: str) -> str:
        shard = shard_for(tenant, name, self._shards.count)
        binding: bytes = await self._shards.run_durably(
            "schedules/swap_name", shard, tenant=tenant, name=name, **change
        )
        return binding.decode()
