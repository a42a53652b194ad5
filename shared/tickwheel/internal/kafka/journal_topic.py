"""The journal's topic. Each shard has a partition, which holds its frames.

A frame is what one reading of the shard found, as JSON Lines. It is cut into parts that fit a Kafka record. Each part's
key is the frame's `Frame` in JSON, with the part's number and how many there are.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import orjson
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions

from tickwheel.errors import SetupError, Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import FOR_EVER, Topics, kafka_failure
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import journal_topic

_VERSION = 1
_PART_BYTES = 900_000
_TIMEOUT_SECONDS = 3
_STALLED_SECONDS = 10
# A writer that was replaced while it was frozen may have added an older frame after the latest.
_RECORDS_AT_THE_END = 4
_NEEDED = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
_FIRST_AND_END: tuple[Any, ...] = (OffsetSpec.earliest, OffsetSpec.latest)


class Frame(NamedTuple):
    # A later reading has a higher position.
    position: int
    # This is the position of the last frame that was known to be in Kafka.
    after: int
    # The frames from this position on hold all that the shard has, if `is_complete`. Earlier ones no longer count.
    start: int
    is_complete: bool
    # The frames up to a whole one are a copy of the shard at one instant.
    is_whole: bool
    shards: int
    # A rebuild leaves out the frames since the last whole one, and its own frame says so.
    is_rebuild: bool = False


class JournalTopic:
    """Its methods that are not `async` block."""

    def __init__(self, settings: Settings) -> None:
        self.name = journal_topic(settings.namespace)
        self._settings = replace(settings, partitions=settings.shards)
        self._producer: ConfirmingProducer | None = None

    def close(self) -> None:
        if self._producer:
            self._producer.close()

    async def append(self, shard: int, frame: Frame, lines: bytes) -> int:
        """Return once Kafka has a frame, with the offset that follows it."""
        if self._producer is None:
            # Callers wait for these records, so their confirmations are collected often.
            self._producer = ConfirmingProducer(self._settings, linger_ms=0, compression="lz4", poll_seconds=0.001)
        if await self._producer.prepare(self.name, FOR_EVER) <= shard:
            await asyncio.to_thread(self._add_partitions)
            raise Unavailable(f"the topic {self.name} is getting a partition for each shard")
        parts = [lines[at : at + _PART_BYTES] for at in range(0, len(lines) or 1, _PART_BYTES)]
        about = {"v": _VERSION, **frame._asdict(), "parts": len(parts)}
        records = [(orjson.dumps(about | {"part": number}), part) for number, part in enumerate(parts)]
        places: dict[bytes, tuple[int, int]] = {}
        await self._producer.send(self.name, FOR_EVER, records, hash_key=lambda _: shard, places=places)
        return max(offset for _, offset in places.values()) + 1

    def offsets(self, shards: Collection[int] | None = None) -> dict[int, range]:
        """Return the offsets of the records of these shards, or of all. One with no partition is left out."""
        with self._explained():
            described = self._admin.list_topics(self.name, _TIMEOUT_SECONDS).topics[self.name]
            if described.error and described.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(described.error)
            found = [each for each in described.partitions if shards is None or each in shards]
            firsts, ends = (self._list_offsets(found, spec()) for spec in _FIRST_AND_END)
            return {shard: range(firsts[shard], ends[shard]) for shard in found}

    def last_frames(self, shards: Collection[int] | None = None) -> dict[int, Frame]:
        """Return the latest frame of each of these shards that has any."""
        last: dict[int, Frame] = {}
        ends = {shard: offsets[-_RECORDS_AT_THE_END:] for shard, offsets in self.offsets(shards).items()}
        for shard, about, _ in self._read(ends):
            last[shard] = max(_frame(about), last.get(shard) or _frame(about))
        return last

    def frames(self, shard: int) -> Iterator[tuple[Frame, bytes]]:
        """Yield each of a shard's frames that has all its parts, with its lines."""
        parts_of: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
        for _, about, part in self._read(self.offsets([shard])):
            parts = parts_of[about["position"]]
            parts[about["part"]] = part
            if len(parts) == about["parts"]:
                del parts_of[about["position"]]
                yield _frame(about), b"".join(parts[number] for number in sorted(parts))

    def delete_before(self, offsets: dict[int, int]) -> None:
        partitions = [TopicPartition(self.name, shard, offset) for shard, offset in offsets.items()]
        with self._explained():
            for done in self._admin.delete_records(partitions, request_timeout=_STALLED_SECONDS).values():
                done.result(_STALLED_SECONDS * 2)

    def wrong_settings(self) -> list[str]:
        """Return the topic's settings under which Kafka would delete records by itself, as far as it will say."""
        with suppress(KafkaException, TimeoutError):  # reading a topic's settings may be forbidden
            [asked] = self._admin.describe_configs([ConfigResource(ResourceType.TOPIC, self.name)]).values()
            found = {name: each.value for name, each in asked.result(_TIMEOUT_SECONDS).items()}
            return [f"{name}={found[name]}" for name, needed in _NEEDED.items() if found.get(name, needed) != needed]
        return []

    @cached_property
    def _admin(self) -> AdminClient:
        """A dispatcher whose journal is off makes no client for it."""
        return Topics(self._settings).admin

    def _add_partitions(self) -> None:
        with self._explained():
            asked = self._admin.create_partitions([NewPartitions(self.name, self._settings.shards)])
            asked[self.name].result(_STALLED_SECONDS)

    def _list_offsets(self, shards: list[int], spec: OffsetSpec) -> dict[int, int]:
        wanted = {TopicPartition(self.name, shard): spec for shard in shards}
        asked = self._admin.list_offsets(wanted, request_timeout=_TIMEOUT_SECONDS) if wanted else {}
        return {each.partition: found.result(_TIMEOUT_SECONDS * 2).offset for each, found in asked.items()}

    def _read(self, wanted: dict[int, range]) -> Iterator[tuple[int, dict[str, Any], bytes]]:
        if not (ends := {shard: offsets.stop for shard, offsets in wanted.items() if offsets}):
            return
        tuning = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        fixed = {"group_id": self.name, "enable_auto_commit": False, "auto_offset_reset": "error"}
        consumer = make_client(Consumer, self._settings, tuning, **fixed)
        try:
            with self._explained():
                consumer.assign([TopicPartition(self.name, shard, wanted[shard].start) for shard in ends])
                while ends:
                    if (message := consumer.poll(_STALLED_SECONDS)) is None:
                        raise TimeoutError
                    if error := message.error():
                        raise KafkaException(error)
                    if (shard := message.partition() or 0) in ends:
                        if about := self._about(message.key()):
                            yield shard, about, message.value() or b""
                        if (message.offset() or 0) + 1 >= ends[shard]:
                            del ends[shard]
        finally:
            consumer.close()

    def _about(self, key: bytes | None) -> dict[str, Any] | None:
        """Return None for a record that something else has put on the topic."""
        try:
            about: dict[str, Any] = orjson.loads(key or b"")
            version = about["v"]
        except (orjson.JSONDecodeError, KeyError, TypeError):
            return None
        if version != _VERSION:
            raise SetupError(f"the topic {self.name} has version {version!r:.20} of the journal; upgrade Tickwheel")
        return about

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise kafka_failure(f"Kafka cannot provide the topic {self.name}", error.args[0]) from None
        except TimeoutError:
            raise Unavailable(f"Kafka did not answer about the topic {self.name}") from None


def _frame(about: dict[str, Any]) -> Frame:
    return Frame(*(about[name] for name in Frame._fields))
