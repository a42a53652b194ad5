"""How far each partition of the intake has been followed.

An offset tells a replay from a new record only while Kafka keeps its log. One that loses its tail gives its offsets
to new records. So a partition has generations: each loss starts the next, whose offsets are stored under a new name.
"""

from typing import Any, NamedTuple

from tickwheel.internal.store.redis.shards import Shards


class Progress(NamedTuple):
    """A number is -1 where there is none."""

    # Scripts store the offsets that they apply under this name.
    name: str
    generation: int
    # Reading must begin here, whatever the group has committed, after a loss or on a topic that was made again.
    start: int
    # Every record up to here has been applied.
    applied: int
    # No record after this one has been applied, even in part. The fingerprint is that record's.
    seen: int
    fingerprint: int
    # This is the latest timestamp of any record that has been seen.
    latest_ms: int


class IntakeProgress:
    def __init__(self, shards: Shards, topic_id: str, partition: int) -> None:
        self._shards = shards
        self._place = {"topic_id": topic_id, "partition": partition}

    async def read(self) -> Progress:
        return _progress(await self._shards.run("jobs/intake_progress", 0, **self._place))

    async def note_seen(self, known: Progress, offset: int, fingerprint: int, latest_ms: int) -> None:
        """Call this before applying the records up to `offset`."""
        await self._change(known, seen=[offset, fingerprint, latest_ms])

    async def note_loss(self, known: Progress, lost_from: int) -> Progress:
        """Start the next generation, unless another planner just has."""
        return await self._change(known, lost_from=lost_from)

    async def _change(self, known: Progress, **change: Any) -> Progress:
        args = {"generation": known.generation, **self._place, **change}
        return _progress(await self._shards.run_durably("jobs/intake_progress", 0, **args))


def _progress(reply: list[Any]) -> Progress:
    return Progress(reply[0].decode(), *reply[1:])
