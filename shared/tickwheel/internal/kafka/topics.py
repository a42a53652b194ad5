"""Making topics on demand."""

import asyncio
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import largest_record, make_client
from tickwheel.internal.model.settings import Settings

_TIMEOUT_SECONDS = 3
_DAY_MS = 86_400_000
# Redis can deliver any job that Kafka has forgotten, so job records need not stay long.
JOBS_RETENTION_MS = _DAY_MS
INTAKE_RETENTION_MS = 7 * _DAY_MS
EVENTS_RETENTION_MS = 30 * _DAY_MS


_REFUSALS = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.POLICY_VIOLATION,
)


class Refused(Unavailable):
    """Kafka is there, but will go on refusing this topic or record until an operator acts."""


def kafka_failure(what: str, error: KafkaError) -> Unavailable:
    return (Refused if error.code() in _REFUSALS else Unavailable)(f"{what}: {error.str()}")


class Topic(NamedTuple):
    # The id changes when a topic is deleted and made again.
    id: str
    partitions: int


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.admin = make_client(AdminClient, settings, {"allow.auto.create.topics": False})

    async def ensure(self, name: str, retention_ms: int) -> Topic:
        return await asyncio.to_thread(self.ensure_blocking, name, retention_ms)

    def ensure_blocking(self, name: str, retention_ms: int) -> Topic:
        """Describe a topic, making it first if need be. Raises `Unavailable` if Kafka cannot do that now."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        try:
            if (topic := self._describe(name)) is None:
                self._create(name, retention_ms)
            while topic is None and time.monotonic() < deadline:
                if (topic := self._describe(name)) is None:
                    time.sleep(0.02)
        except KafkaException as error:
            self.admin.poll(0)  # lets the error callback name the cause
            raise kafka_failure(f"Kafka cannot provide the topic {name}", error.args[0]) from None
        if topic is None:
            raise Unavailable(f"Kafka is still making the topic {name}")
        return topic

    def _describe(self, name: str) -> Topic | None:
        # librdkafka sends admin requests to the broker that metadata last named as controller, and would wait for
        # that one for as long as it was down.
        self.admin.list_topics(name, timeout=_TIMEOUT_SECONDS)
        try:
            found = self.admin.describe_topics(TopicCollection([name]), request_timeout=_TIMEOUT_SECONDS)[name].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        return Topic(str(found.topic_id), len(found.partitions))

    def _create(self, name: str, retention_ms: int) -> None:
        settings = self._settings
        replicas = settings.replication or min(3, len(self.admin.list_topics(timeout=_TIMEOUT_SECONDS).brokers))
        config = {
            "retention.ms": str(retention_ms),
            "max.message.bytes": str(largest_record(settings) + 65_536),
            "min.insync.replicas": str(replicas // 2 + 1 if replicas > 2 else 1),
            # Records are stamped by the broker's clock, so that a service with a skewed clock can still produce.
            "message.timestamp.type": "LogAppendTime",
        }
        topic = NewTopic(name, settings.partitions, replicas, config=config)
        try:
            self.admin.create_topics([topic], request_timeout=_TIMEOUT_SECONDS * 2)[name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
