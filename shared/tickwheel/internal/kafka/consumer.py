"""A member of a consumer group, on a thread of its own so that no job can starve it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.kafka.offsets import PartitionOffsets
from tickwheel.internal.kafka.topics import Refused, Topic, Topics
from tickwheel.internal.model.settings import Settings

log = logging.getLogger(__name__)

_BATCH = 500
_POLL_SECONDS = 0.4
_ROOM_SECONDS = 0.25
_COMMIT_SECONDS = 0.5
_TOPIC_CHECK_SECONDS = 5
_HANDOVER_SECONDS = 3
_TUNING = {
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 1000,
    "fetch.wait.max.ms": 500,
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 100,
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 8192,
    "max.partition.fetch.bytes": 262_144,
    "fetch.max.bytes": 4_194_304,
    # This is how soon added partitions are read. The age would otherwise shrink with it.
    "topic.metadata.refresh.interval.ms": 5000,
    "metadata.max.age.ms": 900_000,
}

# This pairs a record with the set from which its offset is removed once it has been dealt with.
Received = tuple[Message, set[int]]


class GroupConsumer:
    """Reads one topic, in a group of the same name, and commits each offset once all before it are settled.

    `on_records` is called on the consumer's thread. `room` says how many more records its owner can hold; call
    `wake` when that has grown.
    """

    def __init__(
        self,
        settings: Settings,
        topics: Topics,
        name: str,
        retention_ms: int,
        on_records: Callable[[list[Received]], None],
        room: Callable[[], int],
    ) -> None:
        self.name = name
        self.topic: Topic | None = None
        self.failure: BaseException | None = None
        # This says why Kafka will not provide the topic, for as long as it will not.
        self.refusal: str | None = None
        self._settings = settings
        self._topics = topics
        self._retention_ms = retention_ms
        self._on_records = on_records
        self._room = room
        self._offsets: dict[int, PartitionOffsets] = {}
        self._to_go_back: dict[int, PartitionOffsets] = {}
        self._is_paused = False
        self._joined_at = math.inf
        self._was_replaced = False
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"consume {name}", daemon=True)

    @property
    def partitions(self) -> list[int]:
        return sorted(self._offsets.copy())

    @property
    def has_joined(self) -> bool:
        """Whether it has partitions, or has waited long enough for some. A new member's first assignment is empty."""
        return bool(self._offsets) or time.monotonic() > self._joined_at + _HANDOVER_SECONDS

    def is_current(self, received: Received) -> bool:
        """Return whether the record's partition has been read without a break since the record was."""
        offsets = self._offsets.get(received[0].partition() or 0)
        return offsets is not None and offsets.unsettled is received[1]

    def go_back(self, partition: int, offset: int, reason: str) -> bool:
        """Have a partition read from an offset, once for each `reason`. Returns whether that has already begun."""
        if (offsets := self._offsets.get(partition)) is not None and offsets.went_back_for == reason:
            return True
        self._to_go_back[partition] = PartitionOffsets(offset, reason)
        return False

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                try:
                    self.topic = self._topics.ensure_blocking(self.name, self._retention_ms)
                    self.refusal = None
                    self._consume()
                except Refused as error:
                    if self.refusal != str(error):
                        log.warning("cannot read %s: %s", self.name, error)
                    self.refusal = str(error)
                    self._stopping.wait(_TOPIC_CHECK_SECONDS)
                except (Unavailable, KafkaException) as error:
                    log.warning("cannot read %s yet: %s", self.name, error)
                    self._stopping.wait(1)
        except BaseException as error:
            self.failure = error

    def _consume(self) -> None:
        """Read until told to stop, or until the topic is found to have been replaced."""
        consumer = make_client(
            Consumer,
            self._settings,
            _TUNING,
            group_id=self.name,
            group_protocol="classic",
            partition_assignment_strategy="cooperative-sticky",
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            enable_auto_offset_store=False,
        )
        self._offsets, self._is_paused = {}, False
        try:
            consumer.subscribe([self.name], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost)
            commit_at, check_at = 0.0, time.monotonic() + _TOPIC_CHECK_SECONDS
            while not self._stopping.is_set():
                self._seek_back(consumer)
                self._read(consumer)
                now = time.monotonic()
                if now >= commit_at:
                    self._commit(consumer, wait=False)
                    commit_at = now + _COMMIT_SECONDS
                if now >= check_at:
                    if self._is_replaced():
                        self._offsets, self._was_replaced = {}, True
                        return
                    check_at = time.monotonic() + _TOPIC_CHECK_SECONDS
        finally:
            consumer.close()

    def _is_replaced(self) -> bool:
        try:
            return self.topic is None or self._topics.ensure_blocking(self.name, self._retention_ms).id != self.topic.id
        except Unavailable:
            return False

    def _seek_back(self, consumer: Consumer) -> None:
        for partition, wanted in self._to_go_back.copy().items():
            # A partition that has only just been assigned cannot seek yet, and is tried again.
            with suppress(KafkaException):
                if partition in self._offsets and self._offsets[partition].went_back_for != wanted.went_back_for:
                    consumer.seek(TopicPartition(self.name, partition, wanted.next_offset or 0))
                    self._offsets = self._offsets | {partition: wanted}
                del self._to_go_back[partition]

    def _read(self, consumer: Consumer) -> None:
        self._woken.clear()
        if self._room() <= 0:
            # Pausing throws away what has been fetched, so a short wait comes first.
            self._woken.wait(_ROOM_SECONDS)
        room = self._room()
        self._set_paused(consumer, room <= 0)
        # consume() would wait for a full batch, so poll() does the waiting.
        first = consumer.poll(0 if room <= 0 else _POLL_SECONDS)
        if first is None:
            return
        received = []
        for message in (first, *consumer.consume(max(0, min(room, _BATCH) - 1), 0)):
            if (error := message.error()) is not None:
                self._report(error)
            elif (offsets := self._offsets.get(message.partition())) is not None:  # type: ignore[arg-type]
                offsets.add(message.offset())  # type: ignore[arg-type]
                received.append((message, offsets.unsettled))
        if received:
            self._on_records(received)

    def _report(self, error: KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        log.warning("reading %s: %s", self.name, error.str())

    def _set_paused(self, consumer: Consumer, paused: bool) -> None:
        if paused == self._is_paused:
            return
        self._is_paused = paused
        partitions = [TopicPartition(self.name, partition) for partition in self._offsets]
        if paused:
            consumer.pause(partitions)
            return
        consumer.resume(partitions)
        # Without a seek, fetching takes up to a second to restart.
        for partition, offsets in self._offsets.items():
            if offsets.next_offset is not None:
                with suppress(KafkaException):
                    consumer.seek(TopicPartition(self.name, partition, offsets.next_offset))

    def _commit(self, consumer: Consumer, *, wait: bool) -> None:
        safe = []
        for partition, offsets in self._offsets.items():
            offset = offsets.safe_offset()
            if offset is not None and (wait or offsets.needs_commit(offset)):
                safe.append(TopicPartition(self.name, partition, offset))
        if safe:
            # A commit that fails only means that some records are read, and dropped, again.
            with suppress(KafkaException):
                consumer.commit(offsets=safe, asynchronous=not wait)  # type: ignore[call-overload]

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if self._was_replaced and partitions:
            # An offset of the old topic may have been committed to the new one. Reading again is always safe.
            self._was_replaced = False
            for each in partitions:
                each.offset = OFFSET_BEGINNING
        consumer.incremental_assign(partitions)
        # A pause outlives reassignment, so it is set either way.
        (consumer.pause if self._is_paused else consumer.resume)(partitions)
        self._offsets = self._offsets | {each.partition: PartitionOffsets() for each in partitions}
        self._joined_at = min(self._joined_at, time.monotonic())

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._commit(consumer, wait=True)
        self._lost(consumer, partitions)

    def _lost(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        gone = {each.partition for each in partitions}
        self._offsets = {partition: offsets for partition, offsets in self._offsets.items() if partition not in gone}
