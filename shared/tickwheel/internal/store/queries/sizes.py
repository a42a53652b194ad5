"""How large jobs and schedules are, for a caller that must not read too much at once."""

import asyncio
from collections.abc import Iterable
from typing import Literal

from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard
from tickwheel.internal.store.redis.shards import Shards

Measured = Literal["jobs", "schedules"]


async def read_sizes(shards: Shards, of: Measured, ids: Iterable[str]) -> dict[str, int]:
    batches = batches_by_shard(ids, shards.count)
    replies = await asyncio.gather(*(shards.run("queries/sizes", shard, of=of, ids=ids) for shard, ids in batches))
    return {
        id: size for (_, ids), sizes in zip(batches, replies, strict=True) for id, size in zip(ids, sizes, strict=True)
    }
