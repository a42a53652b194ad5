"""How much each queue holds."""

from collections.abc import Sequence
from typing import NamedTuple

from tickwheel.internal.store.redis.shards import Shards

_QUEUES_AT_ONCE = 100


class Contents(NamedTuple):
    unfinished: int
    ended: int
    schedules: int


async def count_contents(shards: Shards, queue_ids: Sequence[str]) -> dict[str, Contents]:
    found = {}
    for first in range(0, len(queue_ids), _QUEUES_AT_ONCE):
        batch = queue_ids[first : first + _QUEUES_AT_ONCE]
        replies = await shards.sweep_all("queries/count_contents", queue_ids=batch)
        for queue_id, *of_shards in zip(batch, *replies, strict=True):
            found[queue_id] = Contents(*map(sum, zip(*of_shards, strict=True)))
    return found
