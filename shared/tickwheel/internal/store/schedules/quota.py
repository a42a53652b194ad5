"""A tenant's quota of schedules."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.cluster.tenants import check_open
from tickwheel.internal.store.queries.contents import count_contents
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.schedules import Schedules


class ScheduleQuota:
    def __init__(self, shards: Shards, schedules: Schedules, queues: Queues) -> None:
        self._shards = shards
        self._schedules = schedules
        self._queues = queues
        self._tenants = Table(shards, "tenants")
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    @asynccontextmanager
    async def admit(
        self, tenant: str, names: Sequence[str], leaving: int = 0
    ) -> AsyncIterator[dict[str, InvalidInput]]:
        """Yield the refusal of each name that is new and does not fit. `leaving` schedules are about to be deleted.

        A process admits one list at a time for a tenant, so only separate processes can overshoot together.
        """
        row = await self._tenants.get(tenant) or {}
        check_open(tenant, row)
        if (most := row.get("max_schedules")) is None:
            yield {}
            return
        async with self._turns.setdefault(tenant, asyncio.Lock()):
            existing = await self._schedules.named(tenant, names)
            new = [name for name in names if name not in existing]
            room = max(0, most + leaving - await self._count(tenant)) if new else 0
            message = f"a new schedule would pass the tenant's max_schedules of {most:,}"
            yield {name: InvalidInput(f"name: {name!r}: {message}") for name in new[room:]}

    async def _count(self, tenant: str) -> int:
        contents = await count_contents(self._shards, list(await self._queues.of_tenant(tenant)))
        return sum(each.schedules for each in contents.values())
