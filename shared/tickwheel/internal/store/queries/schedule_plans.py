"""Counting schedules and reading their plans, without their definitions, which may be large."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.stored_schedule import Damaged, Plan, Progress, StoredSchedule

_AT_ONCE = 1000


async def count_schedules(shards: Shards, queue_ids: Sequence[str], indexes: Sequence[str]) -> int:
    replies = await shards.sweep_all("queries/schedule_plans", queue_ids=queue_ids, indexes=indexes, skip=0, count=0)
    return sum(total for total, _ in replies)


async def scan_plans(
    shards: Shards, queue_ids: Sequence[str], indexes: Sequence[str]
) -> AsyncIterator[tuple[str, Plan]]:
    """Yield each schedule's id and plan, unless that is damaged. One may come twice if others change meanwhile."""
    for shard in shards.all:
        skip, total = 0, 1
        while skip < total:
            total, flat = await shards.run(
                "queries/schedule_plans", shard, queue_ids=queue_ids, indexes=indexes, skip=skip, count=_AT_ONCE
            )
            skip += _AT_ONCE
            for id, raw_plan in zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True):
                with suppress(Damaged):
                    yield id, StoredSchedule(id, raw_plan, b"", False, Progress()).plan
