"""Looking at the state of the whole cluster without changing any of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.stored_schedule import Progress, StoredSchedule


class ShardStatus(NamedTuple):
    has_planner: bool
    has_dispatcher: bool
    unrelayed_events: int
    planning_overdue_ms: int
    dispatch_overdue_ms: int
    damaged_count: int
    # This has only some of the damaged schedules, each with its plan and its damage but not its definition.
    damaged: list[StoredSchedule]


async def read_shard_statuses(shards: Shards, name_damaged: int = 0) -> dict[int, ShardStatus]:
    """Return each shard that can be reached."""
    replies = await shards.sweep("cluster/shard_status", shards.all, damaged=name_damaged)
    return {
        shard: ShardStatus._make([*numbers, [_damaged(*row) for row in damaged]])
        for shard, (*numbers, damaged) in replies.items()
    }


async def read_members(shards: Shards, groups: Sequence[str]) -> dict[str, dict[str, dict[str, Any]]]:
    """Return what each living member says about itself, by group and then id."""
    replies = await shards.run("cluster/read_members", 0, groups=groups)
    return {
        group: {id.decode(): orjson.loads(info) for id, info in members}
        for group, members in zip(groups, replies, strict=True)
    }


def _damaged(id: bytes, plan: bytes | None, why: bytes) -> StoredSchedule:
    return StoredSchedule(id.decode(), plan or b"", b"", False, Progress(why.decode(errors="replace")))
