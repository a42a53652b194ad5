"""Bounded reads across the store, for the overview, the forecast and explanations. None of them writes."""

import asyncio
import math
from collections.abc import Sequence
from typing import NamedTuple

from tickwheel.internal.store.ids import is_id, shard_of
from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard
from tickwheel.internal.store.redis.shards import Shards

_MOST_BUCKETS = 4000
_MEASURED_RUNS, _HISTORY_ROWS, _SCHEDULES_PER_CALL = 7, 100, 50
_MOST_ENDED_JOBS = 1000


class WheelLoad(NamedTuple):
    jobs_by_minute: list[int]
    is_estimate: bool


class Sample(NamedTuple):
    ids: list[str]
    total: int


class Surveys:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def wheel_load(self, queue_ids: Sequence[str], from_ms: int, minutes: int) -> WheelLoad:
        args = {
            "queue_ids": queue_ids,
            "from": from_ms,
            "minutes": minutes,
            "most": min(1000, math.ceil(_MOST_BUCKETS / self._shards.count)),
        }
        replies = await asyncio.gather(
            *(self._shards.run("queries/wheel_load", shard, shard=shard, **args) for shard in self._shards.all)
        )
        counts, strides = zip(*replies, strict=True)
        return WheelLoad(list(map(sum, zip(*counts, strict=True))), max(strides) > 1)

    async def active_schedules(self, queue_ids: Sequence[str], most: int) -> Sample:
        """Return all active schedules, or an even sample of about `most`. Any prefix of it is a fair sample too."""
        sizes = [size for size, _ in await self._shards.sweep_all("queries/sample_schedules", queue_ids=queue_ids)]
        stride = math.ceil(sum(sizes) / most)
        replies = await asyncio.gather(
            *(
                self._shards.run("queries/sample_schedules", shard, queue_ids=queue_ids, stride=stride, shard=shard)
                for shard, size in enumerate(sizes)
                if size
            )
        )
        # The last digits of an id are random.
        ids = sorted((id.decode() for _, ids in replies for id in ids), key=lambda id: id[-12:])
        return Sample(ids, sum(size for size, _ in replies))

    async def durations(self, schedule_ids: Sequence[str]) -> dict[str, list[int]]:
        """Return the milliseconds that each schedule's latest completed runs took."""
        found: dict[str, list[int]] = {}
        # The calls are small and go one at a time, so that no due job waits for Redis.
        for shard, ids in batches_by_shard(schedule_ids, self._shards.count):
            for at in range(0, len(ids), _SCHEDULES_PER_CALL):
                batch = ids[at : at + _SCHEDULES_PER_CALL]
                reply = await self._shards.run(
                    "queries/read_durations", shard, ids=batch, count=_MEASURED_RUNS, rows=_HISTORY_ROWS
                )
                found.update(zip(batch, reply, strict=True))
        return found

    async def last_holder(
        self, id: str, queue_ids: Sequence[str], key: str, after_ms: int, up_to_ms: int
    ) -> tuple[str, int] | None:
        """Return the last other job of this job's key to end in (after, up to], and when it did."""
        found = await self._shards.run(
            "queries/last_holder",
            shard_of(id),
            id=id,
            queue_ids=queue_ids,
            key=key,
            after=after_ms,
            up_to=up_to_ms,
            most=_MOST_ENDED_JOBS,
        )
        return (found[0].decode(), found[1]) if found else None

    async def has_job(self, id: str) -> bool:
        """Return whether any tenant has this job."""
        if not is_id(id, self._shards.count):
            return False
        [row] = await self._shards.run("jobs/read_jobs", shard_of(id), ids=[id], entries=1, brief=True)
        return bool(row)
