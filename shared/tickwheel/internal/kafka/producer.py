"""A Kafka producer that tells asyncio when a whole batch is safe."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import largest_record, make_client
from tickwheel.internal.kafka.topics import Refused, Topics, kafka_failure
from tickwheel.internal.model.settings import Settings

# A record is a key and a value. With None as its key, it may go to any partition.
Record = tuple[bytes | None, bytes]

_DELIVERY_TIMEOUT_MS = 10_000
_POLL_SECONDS = 0.01
_FULL_BATCH = 500
_SENDS = 3
# A topic's count of partitions, or Kafka's refusal to make it, is trusted for this long.
_FRESH_SECONDS = 5.0


class _Receipt:
    """Counts a batch's delivery reports."""

    def __init__(self, records: int, places: dict[bytes, tuple[int, int]] | None) -> None:
        self._places = places
        self.future: asyncio.Future[KafkaError | None] = asyncio.get_running_loop().create_future()
        self._outstanding = records
        self.has_every_offset = True

    def report(self, error: KafkaError | None, message: Any) -> None:
        if (offset := message.offset()) is None:
            self.has_every_offset = False
        elif self._places is not None:
            self._places[message.key()] = message.partition(), offset
        self._outstanding -= 1
        if (error is not None or not self._outstanding) and not self.future.done():
            self.future.set_result(error)


class ConfirmingProducer:
    """An idempotent producer with `acks=all`. It creates each topic on first use."""

    def __init__(
        self,
        settings: Settings,
        *,
        linger_ms: float = 1,
        compression: str = "none",
        poll_seconds: float = _POLL_SECONDS,
    ) -> None:
        self._settings = settings
        self._poll_seconds = poll_seconds
        self._tuning = {
            "linger.ms": linger_ms,
            "compression.type": compression,
            "message.timeout.ms": _DELIVERY_TIMEOUT_MS,
            "message.max.bytes": largest_record(settings) + 32_768,
            "queue.buffering.max.kbytes": 256 * 1024,
            "allow.auto.create.topics": False,
        }
        self._topics = Topics(settings)
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._partitions: dict[str, int] = {}
        self._fresh_until: dict[str, float] = {}
        self._to_recount: set[str] = set()
        self._recounting: asyncio.Task[None] | None = None
        self._next_partition = 0
        self._producer = self._make_producer()
        self._next_poll: asyncio.TimerHandle | None = None

    async def prepare(self, topic: str, retention_ms: int) -> int:
        """Create a topic if it is missing, and return how many partitions it has."""
        if topic not in self._lookups:
            self._lookups[topic] = asyncio.create_task(self._look_up(topic, retention_ms))
        lookup = self._lookups[topic]
        try:
            lookup.result() if lookup.done() else await asyncio.shield(lookup)
        except Unavailable as error:
            if not isinstance(error, Refused) or time.monotonic() > self._fresh_until[topic]:
                self._lookups.pop(topic, None)
            raise type(error)(str(error)) from None  # the same exception would gain a traceback at each raise
        if time.monotonic() > self._fresh_until[topic]:
            self._recount_soon(topic)
        return self._partitions[topic]

    async def send(
        self,
        topic: str,
        retention_ms: int,
        records: Sequence[Record],
        headers: list[tuple[str, Any]] | None = None,
        hash_key: Callable[[bytes], int] | None = None,
        places: dict[bytes, tuple[int, int]] | None = None,
    ) -> None:
        """Return once Kafka has every record, at least once. After `Unavailable`, it may have any of them.

        `hash_key` stands in for Kafka's own hash in choosing a keyed record's partition. `places` is filled with the
        partition and offset of each key.
        """
        # A partition that has just got its leader may refuse a producer's first request and accept the second.
        # librdkafka then reports both as delivered, and only the missing offset shows that the first is lost.
        for _ in range(_SENDS):
            if await self._send_once(topic, retention_ms, records, headers, hash_key, places):
                return
        raise Unavailable(f"Kafka did not say where in {topic} it put a record")

    def close(self) -> None:
        if self._next_poll is not None:
            self._next_poll.cancel()
        for task in filter(None, (*self._lookups.values(), self._recounting)):
            task.cancel()

    async def _send_once(
        self,
        topic: str,
        retention_ms: int,
        records: Sequence[Record],
        headers: list[tuple[str, Any]] | None,
        hash_key: Callable[[bytes], int] | None,
        places: dict[bytes, tuple[int, int]] | None,
    ) -> bool:
        """Return whether Kafka gave every record an offset."""
        partitions = await self.prepare(topic, retention_ms)
        producer, receipt = self._producer, _Receipt(len(records), places)
        produce = partial(producer.produce, topic, headers=headers) if headers else partial(producer.produce, topic)
        report, give_up_at = receipt.report, time.monotonic() + _DELIVERY_TIMEOUT_MS / 1000
        try:
            self._poll_soon()
            for (key, value), partition in zip(records, self._place(records, partitions, hash_key), strict=True):
                while True:
                    try:
                        produce(value, key, partition, report)
                        break
                    except BufferError:
                        await self._wait_for_room(producer, give_up_at)
            error = await receipt.future if records else None
        except KafkaException as refusal:
            error = refusal.args[0]
        if error is not None:
            # The topic may have been deleted. A producer remembers that, as it does a fatal error, so start afresh.
            self._lookups.pop(topic, None)
            failure = kafka_failure(f"Kafka did not confirm records for {topic}", error)
            is_producer_sound = isinstance(failure, Refused) or error.code() == KafkaError._MSG_TIMED_OUT
            if producer is self._producer and not is_producer_sound:
                self._producer = self._make_producer()
                # Fail what the old one still holds, so that nobody waits for it.
                with suppress(KafkaException):
                    producer.purge()
                    producer.flush(0.1)
            raise failure
        return receipt.has_every_offset

    def _place(self, records: Sequence[Record], partitions: int, hash_key: Callable[[bytes], int] | None) -> list[int]:
        """Return each record's partition.

        Keyless records go round the partitions, and -1 leaves a keyed one to Kafka's own hash.
        """
        # Each partition gets its share as one run of records, because Kafka's cost is per request and a request is for
        # one partition. A full batch is split into larger runs, since the batches that follow it even out the load.
        share = max(math.ceil(len(records) / partitions), _FULL_BATCH // 2 if len(records) >= _FULL_BATCH else 1)
        first, self._next_partition = (
            self._next_partition,
            (self._next_partition + math.ceil(len(records) / share)) % partitions,
        )
        return [
            (first + place // share) % partitions if key is None else hash_key(key) % partitions if hash_key else -1
            for place, (key, _) in enumerate(records)
        ]

    async def _wait_for_room(self, producer: Producer, give_up_at: float) -> None:
        """Wait for the buffer to drain. Without this wait, a batch larger than the buffer could never be sent."""
        await asyncio.sleep(_POLL_SECONDS)
        # Nobody collects the reports of a producer that has been replaced.
        if time.monotonic() > give_up_at or producer is not self._producer:
            raise Unavailable("Kafka is not keeping up: the producer's buffer is full") from None
        self._poll_soon()

    async def _look_up(self, topic: str, retention_ms: int) -> None:
        try:
            self._partitions[topic] = (await self._topics.ensure(topic, retention_ms)).partitions
        finally:
            self._fresh_until[topic] = time.monotonic() + _FRESH_SECONDS
        # Fetch the topic's metadata now, or its first records would wait for it.
        await self._count_partitions(topic)

    def _recount_soon(self, topic: str) -> None:
        """Look for added partitions in the background, one topic at a time, so that no record waits for it."""
        self._fresh_until[topic] = time.monotonic() + _FRESH_SECONDS
        self._to_recount.add(topic)
        if self._recounting is None or self._recounting.done():
            self._recounting = asyncio.create_task(self._recount(), name="count partitions")

    async def _recount(self) -> None:
        while self._to_recount:
            await self._count_partitions(self._to_recount.pop())

    async def _count_partitions(self, topic: str) -> None:
        """Ask through the producer itself, which refuses records for a partition that it has not heard of."""
        with suppress(KafkaException):
            metadata = await asyncio.to_thread(self._producer.list_topics, topic, 2)
            self._partitions[topic] = len(metadata.topics[topic].partitions) or self._partitions[topic]

    def _make_producer(self) -> Producer:
        # murmur2 is what Java's and aiokafka's producers use.
        return make_client(
            Producer, self._settings, self._tuning, enable_idempotence=True, partitioner="murmur2_random"
        )

    def _poll_soon(self) -> None:
        if self._next_poll is None:
            self._next_poll = asyncio.get_running_loop().call_later(self._poll_seconds, self._poll)

    def _poll(self) -> None:
        """Collect reports on the event loop. A thread would compete with the loop for the GIL at every record."""
        self._next_poll = None
        with suppress(KafkaException):  # a fatal error also fails the records, which is where it is handled
            self._producer.poll(0)
        if len(self._producer):
            self._poll_soon()
