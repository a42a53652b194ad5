"""Reading the live topic, which has one partition, from any offset."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.kafka.last_record import first_and_end
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import live_topic

_RECORDS_AT_ONCE = 100
_TUNING = {"queued.max.messages.kbytes": 8192, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 250}


class Record(NamedTuple):
    offset: int
    tenant: str
    batches: bytes


class Gone(Exception):
    """The topic does not have the offset, so events have been missed."""


class TopicReader:
    """The consumer has a thread of its own, so that its calls never overlap."""

    def __init__(self, settings: Settings, wait_seconds: float) -> None:
        self._wait_seconds = wait_seconds
        self._topic = live_topic(settings.namespace)
        fixed = {"group_id": self._topic, "enable_auto_commit": False, "auto_offset_reset": "error"}
        self._consumer = make_client(Consumer, settings, _TUNING, **fixed)
        self._thread = ThreadPoolExecutor(1, "live-events")
        self._next_offset: int | None = None

    async def bounds(self) -> tuple[int, int]:
        """Return the oldest offset that the topic has, and that of its next record."""
        return await asyncio.wrap_future(self._thread.submit(self._bounds))

    async def read(self, offset: int) -> list[Record]:
        """Return records from `offset` on, or none after `wait_seconds`."""
        return await asyncio.wrap_future(self._thread.submit(self._read, offset))

    def close(self) -> None:
        self._thread.submit(self._consumer.close)
        self._thread.shutdown(wait=False)

    def _bounds(self) -> tuple[int, int]:
        with suppress(KafkaException):
            return first_and_end(self._consumer, self._topic)
        raise Unavailable(f"Kafka did not answer about the topic {self._topic}")

    def _read(self, offset: int) -> list[Record]:
        records = []
        try:
            if offset != self._next_offset:
                self._consumer.assign([TopicPartition(self._topic, 0, offset)])
                self._next_offset = offset
            first = self._consumer.poll(self._wait_seconds)
            for message in [first, *self._consumer.consume(_RECORDS_AT_ONCE, 0)] if first is not None else ():
                if error := message.error():
                    raise KafkaException(error)
                tenant = (message.key() or b"").decode(errors="replace")
                records.append(Record(message.offset() or 0, tenant, message.value() or b""))
        except KafkaException as failure:
            self._next_offset, error = None, failure.args[0]
            if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._UNKNOWN_PARTITION):
                raise Gone from None
            raise Unavailable(f"Kafka cannot provide the topic {self._topic}: {error.str()}") from None
        if records:
            self._next_offset = records[-1].offset + 1
        return records
