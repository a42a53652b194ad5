"""A Kafka producer that tells asyncio when a whole batch is safe."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from tickwheel.errors import Unavailable
from tickwheel.kafka.config import largest_record, make_client
from tickwheel.kafka.topics import Topics
from tickwheel.settings import Settings

# A record's key, or None for one that may go to any partition, and its value.
Record = tuple[bytes | None, bytes]

_DELIVERY_TIMEOUT_MS = 10_000


class _Receipt:
    """Counts a batch's delivery reports, on the polling thread."""

    def __init__(self, records: int) -> None:
        self.future: asyncio.Future[KafkaError | None] = asyncio.get_running_loop().create_future()
        self._outstanding = records

    def report(self, error: KafkaError | None, _: Any) -> None:
        self._outstanding -= 1
        if error is not None or not self._outstanding:
            with suppress(RuntimeError):  # the loop has closed
                self.future.get_loop().call_soon_threadsafe(self._settle, error)

    def _settle(self, error: KafkaError | None) -> None:
        if not self.future.done():
            self.future.set_result(error)


class ConfirmingProducer:
    """Idempotent, with `acks=all`. It makes each topic on first use."""

    def __init__(self, settings: Settings, *, linger_ms: float = 1, compression: str = "none") -> None:
        self._settings = settings
        self._tuning = {
            "linger.ms": linger_ms,
            "compression.type": compression,
            "message.timeout.ms": _DELIVERY_TIMEOUT_MS,
            "message.max.bytes": largest_record(settings) + 32_768,
            "queue.buffering.max.kbytes": 256 * 1024,
            "allow.auto.create.topics": False,
        }
        self._topics = Topics(settings)
        self._lookups: dict[str, asyncio.Task[Any]] = {}
        self._dealt = 0
        self._producer = self._make_producer()
        self._is_closed = False
        self._poller = threading.Thread(target=self._poll, name="kafka-reports", daemon=True)
        self._poller.start()

    async def prepare(self, topic: str, retention_ms: int) -> int:
        """Make sure of a topic, and return how many partitions it has."""
        if topic not in self._lookups:
            self._lookups[topic] = asyncio.create_task(self._look_up(topic, retention_ms))
        lookup = self._lookups[topic]
        try:
            partitions: int = lookup.result() if lookup.done() else await asyncio.shield(lookup)
        except Unavailable:
            self._lookups.pop(topic, None)
            raise
        return partitions

    async def send(
        self, topic: str, retention_ms: int, records: Sequence[Record], headers: list[tuple[str, Any]] | None = None
    ) -> None:
        """Return once Kafka has every record. After `Unavailable`, it may have any of them."""
        partitions = await self.prepare(topic, retention_ms)
        producer, receipt = self._producer, _Receipt(len(records))
        produce, report, dealt = producer.produce, receipt.report, self._dealt
        extra: dict[str, Any] = {"headers": headers} if headers else {}
        self._dealt += len(records)
        try:
            for key, value in records:
                dealt += 1
                produce(topic, value, key, dealt % partitions if key is None else -1, report, **extra)
            error = await receipt.future if records else None
        except BufferError:
            raise Unavailable("Kafka is not keeping up: the producer's buffer is full") from None
        except KafkaException as refusal:
            error = refusal.args[0]
        if error is not None:
            # The topic may have been deleted. A producer remembers that, as it does a fatal error, so start afresh.
            self._lookups.pop(topic, None)
            if producer is self._producer and error.code() != KafkaError._MSG_TIMED_OUT:
                self._producer = self._make_producer()
            raise Unavailable(f"Kafka did not confirm records for {topic}: {error.str()}")

    def close(self) -> None:
        self._is_closed = True
        for lookup in self._lookups.values():
            lookup.cancel()

    async def _look_up(self, topic: str, retention_ms: int) -> int:
        found = await self._topics.ensure(topic, retention_ms)
        # Fetch the topic's metadata now, or its first records would wait for it.
        with suppress(KafkaException):
            await asyncio.to_thread(self._producer.list_topics, topic, 2)
        return found.partitions

    def _make_producer(self) -> Producer:
        # murmur2 is what Java's and aiokafka's producers use.
        return make_client(
            Producer, self._settings, self._tuning, enable_idempotence=True, partitioner="murmur2_random"
        )

    def _poll(self) -> None:
        while not self._is_closed:
            producer = self._producer
            while producer is self._producer and not self._is_closed:
                with suppress(KafkaException):  # a fatal error also fails the records, which is where it is handled
                    producer.poll(0.5)
            # Fail what the old producer still holds, so that nobody waits for it.
            with suppress(KafkaException):
                producer.purge()
                producer.flush(1)
