"""Searching the audit topic, one bounded page at a time.

Kafka has no index, but a job's id decides its records' partition, and a record is appended no sooner than its event.
"""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, Message, TopicPartition, murmur2

from tickwheel.errors import InvalidInput, Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.model.audit_order import event_order
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.tags import tag_texts
from tickwheel.internal.model.topic_names import events_topic
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import created_ms
from tickwheel.internal.timing.instants import DAY_MS, parse_time, to_ms

Record = dict[str, Any]
# This maps a partition to the next offset to read and the offset at which to stop.
Ranges = dict[int, tuple[int, int]]

_TIMEOUT_SECONDS, _PAGE_SECONDS, _PAGE_EVENTS = 5.0, 2.0, 5000
# The clocks may differ by this much: a record carries the broker's time, and its event carries Redis's.
_CLOCK_MARGIN_MS = 60_000
_LONGEST_RELAY_MS = DAY_MS
# Every dispatcher has heard of added partitions by this long after the first one has used them.
_LONGEST_NOTICE_MS = 600_000
_RANGE = re.compile(r"([0-9]{1,6})-([0-9]{1,18})-([0-9]{1,18})")
# There are few threads, so that searches cannot starve the planner's other work.
_THREADS = ThreadPoolExecutor(2, "audit-search")


@dataclass(frozen=True)
class Search:
    tenant: str
    job_id: str | None = None
    schedule: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None
    tags: frozenset[str] = frozenset()
    # The search stops at a record for which this is true, whichever tenant that record belongs to.
    is_last: Callable[[Record], bool] | None = None

    def matches(self, record: Record) -> bool:
        if record.get("tenant") != self.tenant or self.job_id not in (None, record.get("job_id")):
            return False
        if self.schedule not in (None, record.get("schedule"), record.get("schedule_id")):
            return False
        if self.tags and not self.tags <= tag_texts(record.get("tags")):
            return False
        at_ms = to_ms(parse_time(record["at"]))
        return (self.since_ms or 0) <= at_ms and (self.until_ms is None or at_ms <= self.until_ms)


class Found(NamedTuple):
    records: list[Record]
    cursor: str | None


async def since_tenant_began(store: Store, tenant: str, since_ms: int | None = None) -> int | None:
    """Return where a tenant's search must start, since earlier events are those of a deleted tenant of its name."""
    if tenant == DEFAULT_TENANT:
        return since_ms
    return max(since_ms or 0, int((await store.tenants.get(tenant))["created_ms"]))


async def search_audit_log(settings: Settings, search: Search, cursor: str | None = None) -> Found:
    ranges = None if cursor is None else _read_cursor(cursor)
    return await asyncio.get_running_loop().run_in_executor(_THREADS, _search, settings, search, ranges)


def _search(settings: Settings, search: Search, ranges: Ranges | None) -> Found:
    topic = events_topic(settings.namespace)
    fixed = {"group_id": f"{topic}.search", "enable_auto_commit": False, "auto_offset_reset": "earliest"}
    tuning = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10, "queued.max.messages.kbytes": 16_384}
    found: dict[str, Record] = {}
    try:
        with closing(make_client(Consumer, settings, tuning, enable_partition_eof=True, **fixed)) as consumer:
            partitions = _count_partitions(consumer, topic)
            ranges = _find_ranges(consumer, topic, partitions, search) if ranges is None else ranges
            if any(partition >= partitions for partition in ranges):
                raise InvalidInput("cursor: it is not one of this audit log's; start again without it")
            for message, record in _likely_records(consumer, topic, ranges, search):
                if search.matches(record):
                    found[record["event_id"]] = record
                if search.is_last and search.is_last(record):
                    _stop_at(consumer, topic, ranges, message, search)
                if not ranges or len(found) == _PAGE_EVENTS:
                    break
    except KafkaException as error:
        raise Unavailable(f"Kafka cannot provide the audit log: {error.args[0].str()}") from None
    cursor = ".".join(f"{partition}-{at}-{end}" for partition, (at, end) in ranges.items())
    return Found(sorted(found.values(), key=event_order), cursor or None)


def _read_cursor(cursor: str) -> Ranges:
    ranges = {}
    for part in cursor.split("."):
        if not (match := _RANGE.fullmatch(part)):
            raise InvalidInput("cursor: pass it back as the last page gave it")
        ranges[int(match[1])] = int(match[2]), int(match[3])
    return ranges


def _count_partitions(consumer: Consumer, topic: str) -> int:
    described = consumer.list_topics(topic, _TIMEOUT_SECONDS).topics[topic]
    if described.error and described.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
        raise KafkaException(described.error)
    return len(described.partitions)


def _find_ranges(consumer: Consumer, topic: str, partitions: int, search: Search) -> Ranges:
    if not partitions:
        return {}
    wanted = list(range(partitions))

    def offsets_at(at_ms: int) -> dict[int, int]:
        """Return each partition's first offset from that time on. It is negative where no record is that late."""
        places = consumer.offsets_for_times([TopicPartition(topic, each, at_ms) for each in wanted], _TIMEOUT_SECONDS)
        if errors := [place.error for place in places if place.error]:
            raise KafkaException(errors[0])
        return {place.partition: place.offset for place in places}

    since_ms = max(search.since_ms or 0, created_ms(search.job_id) if search.job_id else 0)
    ends = offsets_at(OFFSET_END)
    if search.job_id:
        # The job's partition depends on how many the topic had at each event, which Kafka does not record. But it had
        # at least those that were in use well before.
        earlier = offsets_at(max(0, since_ms - _LONGEST_NOTICE_MS))
        fewest = 1 + max((each for each, at in earlier.items() if at and ends[each]), default=0)
        wanted = sorted({murmur2(search.job_id.encode(), count) for count in range(fewest, partitions + 1)})
    starts = offsets_at(max(0, since_ms - _CLOCK_MARGIN_MS))
    if search.until_ms is not None:
        ends |= {each: at for each, at in offsets_at(search.until_ms + _LONGEST_RELAY_MS).items() if at >= 0}
    return {each: (starts[each], ends[each]) for each in wanted if 0 <= starts[each] < ends[each]}


def _stop_at(consumer: Consumer, topic: str, ranges: Ranges, last: Message, search: Search) -> None:
    """End the search at a record. A job's earlier records may be in other partitions, which are read up to its time."""
    ranges.pop(last.partition() or 0, None)
    if not search.job_id or not ranges:
        ranges.clear()
        return
    places = [TopicPartition(topic, partition, last.timestamp()[1] + 1) for partition in ranges]
    for place in consumer.offsets_for_times(places, _TIMEOUT_SECONDS):
        at, end = ranges[place.partition]
        if 0 <= place.offset <= at:
            del ranges[place.partition]
        elif 0 <= place.offset < end:
            ranges[place.partition] = at, place.offset


def _likely_records(consumer: Consumer, topic: str, ranges: Ranges, search: Search) -> Iterator[tuple[Message, Record]]:
    """Read for as long as a page may take, moving `ranges` on. Most records are passed over without being parsed."""
    needle = orjson.dumps(search.job_id or search.schedule or search.tenant)
    if search.tags and not search.job_id:
        # Whichever colon parts a tag's name from its value, what follows the last one is in the record.
        needle = orjson.dumps(min(search.tags).rpartition(":")[2])[1:-1] or b'"tags"'
    consumer.assign([TopicPartition(topic, partition, at) for partition, (at, _) in ranges.items()])
    started, has_read = time.monotonic(), False
    while ranges and time.monotonic() - started < (_PAGE_SECONDS if has_read else _TIMEOUT_SECONDS):
        for message in consumer.consume(1000, 0.01):
            has_read = True
            if _advance(ranges, message) and needle in (value := message.value() or b"") and (record := _parse(value)):
                yield message, record
    if ranges and not has_read:
        raise Unavailable("Kafka did not send the audit log in time")


def _advance(ranges: Ranges, message: Message) -> bool:
    """Returns whether the message is a record within its partition's range."""
    partition, offset, error = message.partition(), message.offset(), message.error()
    if error and error.code() != KafkaError._PARTITION_EOF:
        raise KafkaException(error)
    if partition is None or offset is None or partition not in ranges:
        return False
    end = ranges[partition][1]
    ranges[partition] = offset + 1, end
    if error or offset + 1 >= end:
        del ranges[partition]
    return not error and offset < end


def _parse(value: bytes) -> Record | None:
    """Return the record, or None if it is something else that was written to the topic."""
    try:
        record: Record = orjson.loads(value)
        parse_time(record["at"])
        event_order(record)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return record
