"""Keeping each shard's latest write counter in Kafka, so that a loss shows even if every service restarts with Redis.

Redis loses its latest writes first. So if it has lost any write up to a checkpoint, it has lost the checkpoint's own.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Container
from contextlib import suppress

import orjson

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.last_record import read_last_record
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.model.topic_names import checkpoints_topic
from tickwheel.internal.runtime.data_watch import LossReporter
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.format.header import confirm_header, read_headers
from tickwheel.internal.store.format.write_counters import PLACES, Acknowledged

log = logging.getLogger(__name__)

_PASS_SECONDS = 3.0
_RETENTION_MS = 7 * 86_400_000
# An idle cluster's checkpoint is written again this often, so that it outlives retention.
_REFRESH_SECONDS = 3600

# This has a counter's place and its value, for each shard.
Checkpoint = list[tuple[int, Acknowledged]]


class Checkpoints:
    """The dispatcher that owns shard 0 keeps the checkpoint of every shard."""

    def __init__(self, store: Store, owned: Callable[[], Container[int]], producer: ConfirmingProducer) -> None:
        self._store = store
        self._owned = owned
        self._producer = producer
        self._topic = checkpoints_topic(store.settings.namespace)
        self._reporter = LossReporter(store, "dispatcher")
        self._checkpoint: Checkpoint | None = None
        self._sent: Checkpoint | None = None
        self._sent_at = time.monotonic()

    async def run_once(self) -> float:
        if 0 not in self._owned():
            self._checkpoint = None
            await self._reporter.record()
            return on_beat(_PASS_SECONDS)
        if self._checkpoint is None:
            self._checkpoint = self._sent = await self._read_last()
        self._checkpoint = checkpoint = await self._advance(self._checkpoint)
        # The notice comes first, since the new checkpoint hides the loss from the next dispatcher.
        await self._reporter.record()
        if checkpoint != self._sent or time.monotonic() - self._sent_at > _REFRESH_SECONDS:
            value = orjson.dumps({"v": 1, "shards": [[place, *known] for place, known in checkpoint]})
            await self._producer.send(self._topic, _RETENTION_MS, [(b"", value)], hash_key=lambda _: 0)
            self._sent, self._sent_at = checkpoint, time.monotonic()
        return on_beat(_PASS_SECONDS)

    async def _advance(self, checkpoint: Checkpoint) -> Checkpoint:
        """Return the present checkpoint, having checked that Redis still has the writes of this one."""
        shards, advanced, lost = self._store.shards, checkpoint.copy(), {}
        for shard, seen in (await read_headers(shards)).items():
            place, known = checkpoint[shard]
            if (seen.latest_place, seen.restored_at, seen.latest_writes) == (place, *known[:2]):
                continue
            with suppress(Unavailable):  # a shard that is away keeps its checkpoint
                header = await confirm_header(shards, shard, place)
                if header.lacks(known):
                    lost[shard] = known
                # The last release's restore deletes the header and marks nothing, so format 1 gets no checkpoint.
                latest = Acknowledged(header.restored_at, header.latest_writes, int(shards.clock.now()))
                advanced[shard] = (header.latest_place, latest) if header.format > 1 else (0, Acknowledged())
        if lost and await self._store.format.is_restoring():
            return checkpoint
        self._reporter.announce(lost)
        return advanced

    async def _read_last(self) -> Checkpoint:
        await self._producer.prepare(self._topic, _RETENTION_MS)
        value, count = (
            await asyncio.to_thread(read_last_record, self._store.settings, self._topic),
            self._store.shards.count,
        )
        try:
            rows = [[int(number) for number in row] for row in orjson.loads(value)["shards"]] if value else []
            # Only a restore changes the number of shards.
            if len(rows) == count and all(0 <= row[0] < PLACES for row in rows):
                return [(place, Acknowledged(restored_at, writes, at_ms)) for place, restored_at, writes, at_ms in rows]
        except (ValueError, KeyError, TypeError):
            log.warning("the last record of %s is not a checkpoint, and is passed over", self._topic)
        return [(0, Acknowledged())] * count
