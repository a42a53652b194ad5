"""Noticing that a partition has lost its last records, and has given their offsets to others."""

import time
from zlib import crc32

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.model.settings import Settings

_TIMEOUT_SECONDS = 2
_TUNING = {"fetch.wait.max.ms": 10, "queued.min.messages": 1, "max.partition.fetch.bytes": 65_536}


def fingerprint_of(message: Message) -> int:
    return crc32(b"%d" % message.timestamp()[1], crc32(message.value() or b""))


class LostTailFinder:
    """Its calls block, and must not overlap."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings = settings
        self._topic = topic
        self._consumer: Consumer | None = None

    def find(self, partition: int, seen: int, fingerprint: int, latest_ms: int) -> int | None:
        """Return the first offset up to `seen` that holds another record than it did, if there is one.

        `fingerprint` is that of the record at `seen`, and `latest_ms` the latest timestamp up to there. A record that
        replaces a lost one is later still, so one question to Kafka finds it, wherever the group is reading.
        """
        if self._consumer is None:
            fixed = {"group_id": f"{self._topic}.check", "enable_auto_commit": False, "auto_offset_reset": "error"}
            self._consumer = make_client(Consumer, self._settings, _TUNING, enable_partition_eof=True, **fixed)
        consumer = self._consumer
        try:
            asked = [TopicPartition(self._topic, partition, latest_ms + 1)]
            [later] = consumer.offsets_for_times(asked, _TIMEOUT_SECONDS)
            consumer.poll(0)  # errors queue up until they are served
            if later.error:
                raise KafkaException(later.error)
            # Timestamps can be out of order in a whole log too, so the record itself has the last word.
            if 0 <= later.offset <= seen and self._read_fingerprint(consumer, partition, seen) != fingerprint:
                return later.offset
        except KafkaException as error:
            self.close()
            raise Unavailable(f"Kafka cannot check {self._topic}[{partition}]: {error.args[0].str()}") from None
        return None

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            consumer.close()

    def _read_fingerprint(self, consumer: Consumer, partition: int, offset: int) -> int | None:
        """Return None if the log has no record at the offset."""
        consumer.assign([TopicPartition(self._topic, partition, offset)])
        try:
            deadline = time.monotonic() + _TIMEOUT_SECONDS
            while time.monotonic() < deadline:
                if (message := consumer.poll(0.1)) is None:
                    continue
                if (error := message.error()) is None:
                    return fingerprint_of(message) if message.offset() == offset else None
                if error.code() in (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                    return None
                raise KafkaException(error)
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        finally:
            consumer.unassign()
