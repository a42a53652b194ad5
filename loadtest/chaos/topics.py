"""Reading and changing a run's topics, as any Kafka client could."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

import orjson
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from loadtest.chaos.ledger import Ledger
from loadtest.chaos.notes import Recorded
from loadtest.chaos.waiting import wait_for

_TIMEOUT_SECONDS = 5


class Topics:
    """A topic's consumer group has the topic's name."""

    def __init__(self, bootstrap: str, namespace: str, partitions: int) -> None:
        self.jobs, self.intake = f"{namespace}.jobs.default.default", f"{namespace}.intake"
        self._events = f"{namespace}.events"
        self._partitions = range(partitions)
        self._properties: dict[str, Any] = {"bootstrap.servers": bootstrap, "log_level": 0}

    def delete(self, topic: str) -> None:
        admin = AdminClient(self._properties)
        _insist(lambda: admin.delete_topics([topic], request_timeout=_TIMEOUT_SECONDS)[topic].result(), "a deletion")

    def rewind(self, topic: str, records: int) -> None:
        """Move the group back on each partition. Kafka allows it once the group has no members."""
        with self._consumer(topic) as consumer:
            ends = self._ends(consumer, topic)
            offsets = [TopicPartition(topic, partition, max(0, end - records)) for partition, end in ends.items()]
            _insist(lambda: consumer.commit(offsets=offsets, asynchronous=False), "a reset of offsets")

    def wait_until_read(self, topic: str) -> None:
        with self._consumer(topic) as consumer:
            ends = self._ends(consumer, topic)

            def is_read() -> bool:
                committed = consumer.committed([TopicPartition(topic, each) for each in ends], _TIMEOUT_SECONDS)
                return all(max(0, each.offset) >= ends[each.partition] for each in committed)

            _insist(is_read, f"{topic} to be read to its end")

    def copy_events(self, ledger: Ledger) -> None:
        """Note all that the audit topic holds."""
        with self._consumer(self._events) as consumer:
            unread = {partition: end for partition, end in self._ends(consumer, self._events).items() if end}
            consumer.assign([TopicPartition(self._events, partition, 0) for partition in unread])

            def copy_some() -> bool:
                messages: list[Any] = [each for each in consumer.consume(20_000, 0.1) if not each.error()]
                ledger.note(*(_recorded(orjson.loads(message.value())) for message in messages))
                for message in messages:
                    if message.offset() + 1 == unread.get(message.partition()):
                        del unread[message.partition()]
                return bool(messages)

            while unread:
                wait_for(copy_some, "audit events")

    @contextmanager
    def _consumer(self, group: str) -> Iterator[Consumer]:
        tuning = {"enable.auto.commit": False, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        with closing(Consumer({**self._properties, **tuning, "group.id": group})) as consumer:
            yield consumer

    def _ends(self, consumer: Consumer, topic: str) -> dict[int, int]:
        ends = {}

        def read() -> None:
            for each in self._partitions:
                ends[each] = consumer.get_watermark_offsets(TopicPartition(topic, each), _TIMEOUT_SECONDS)[1]

        _insist(read, f"the ends of {topic}")
        return ends


def _insist(call: Callable[[], object], what: str) -> None:
    """Repeat a call while it fails or returns False: Kafka may still be recovering from an earlier fault."""

    def succeeds() -> bool:
        try:
            return call() is not False
        except KafkaException:
            return False

    wait_for(succeeds, what)


def _recorded(event: dict[str, Any]) -> Recorded:
    at, scheduled_at, started_at = (
        datetime.fromisoformat(text).timestamp() if (text := event.get(name)) else None
        for name in ("at", "scheduled_at", "started_at")
    )
    about = event["event_id"], event["event"], event.get("job_id"), event.get("attempt")
    return Recorded(*about, at or 0, event.get("reason"), event.get("schedule"), scheduled_at, started_at)
