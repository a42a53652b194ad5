"""Reading single records of a topic, each by its partition and offset."""

import time
from collections import defaultdict
from collections.abc import Iterable

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.model.settings import Settings

# A place is a partition and an offset.
Place = tuple[int, int]

_TIMEOUT_SECONDS = 5
# It is quicker to read through this many records than to ask for a later offset.
_SHORT_GAP = 50
_TUNING = {
    "fetch.wait.max.ms": 1,
    "fetch.queue.backoff.ms": 1,
    "queued.min.messages": 1,
    "max.partition.fetch.bytes": 32_768,
}


class PlaceReader:
    """Its methods block, and only one thread at a time may call them."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._topic = topic
        fixed = {"group_id": f"{topic}.search", "enable_auto_commit": False, "auto_offset_reset": "error"}
        self._consumer = make_client(Consumer, settings, _TUNING, enable_partition_eof=True, **fixed)
        self._partitions: set[int] | None = None

    def close(self) -> None:
        self._consumer.close()

    def read(self, places: Iterable[Place]) -> dict[Place, bytes]:
        """Return the values at those of the places that the topic still has."""
        wanted = defaultdict(list)
        try:
            for partition, offset in sorted(set(places), reverse=True):
                if partition in self._existing_partitions():
                    wanted[partition].append(offset)
            return self._fetch(dict(wanted)) if wanted else {}
        except KafkaException as error:
            raise Unavailable(f"Kafka cannot provide the topic {self._topic}: {error.args[0].str()}") from None

    def _existing_partitions(self) -> set[int]:
        if self._partitions is None:
            described = self._consumer.list_topics(self._topic, _TIMEOUT_SECONDS).topics[self._topic]
            if described.error and described.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(described.error)
            self._partitions = set(described.partitions)
        return self._partitions

    def _fetch(self, wanted: dict[int, list[int]]) -> dict[Place, bytes]:
        """Read all the partitions side by side. Each has its offsets with the lowest last."""
        found: dict[Place, bytes] = {}
        self._consumer.assign([self._at(partition, offsets[-1]) for partition, offsets in wanted.items()])
        give_up_at = time.monotonic() + _TIMEOUT_SECONDS
        while wanted:
            if (message := self._consumer.poll(max(0, give_up_at - time.monotonic()))) is None:
                raise Unavailable(f"Kafka did not send a record of the topic {self._topic} in time")
            partition, offset, error = message.partition() or 0, message.offset() or 0, message.error()
            if error and error.code() not in (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                raise KafkaException(error)
            if (offsets := wanted.get(partition)) is None or (not error and offset < offsets[-1]):
                continue
            if offsets.pop() == offset and not error:
                found[partition, offset] = message.value() or b""
            give_up_at = time.monotonic() + _TIMEOUT_SECONDS
            if offsets and not error and offset < offsets[-1] <= offset + _SHORT_GAP:
                continue
            # A partition that was out of range has stopped, and a seek would not start it again.
            self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])
            if offsets:
                self._consumer.incremental_assign([self._at(partition, offsets[-1])])
            else:
                del wanted[partition]
        return found

    def _at(self, partition: int, offset: int) -> TopicPartition:
        return TopicPartition(self._topic, partition, offset)
