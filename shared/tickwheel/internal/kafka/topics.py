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
USUAL_REPLICATION = 3
_DAY_MS = 86_400_000
# Redis can deliver any job that Kafka has forgotten, so job records need not stay long.
JOBS_RETENTION_MS = _DAY_MS
INTAKE_RETENTION_MS = 7 * _DAY_MS
EVENTS_RETENTION_MS = 30 * _DAY_MS
# Such a topic's writer deletes its old records. Kafka frees only whole segments, so those are small.
FOR_EVER = -1
_KEPT_FOR_EVER = {
    "cleanup.policy": "delete",
    "retention.bytes": "-1",
    "segment.bytes": str(16 * 1024 * 1024),
    "segment.ms": str(3_600_000),
}
LIVE_RETENTION_MS = 3_600_000


_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_REFUSALS = (
    KafkaError.INVALID_RECORD,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.POLICY_VIOLATION,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_CONFIG,
)


class Refused(Unavailable):
    """Kafka is there, but will go on refusing this topic or record until an operator acts."""


class TooLargeForTopic(Refused):
    pass


def kafka_failure(what: str, error: KafkaError) -> Unavailable:
    if error.code() in _TOO_LARGE:
        return TooLargeForTopic(f"{what}: {error.str()} (see the topic's max.message.bytes)")
    hint = " (see TICKWHEEL_REPLICATION)" if error.code() == KafkaError.INVALID_REPLICATION_FACTOR else ""
    return (Refused if error.code() in _REFUSALS else Unavailable)(f"{what}: {error.str()}{hint}")


class Topic(NamedTuple):
    # The id changes when a topic is deleted and made again.
    id: str
    partitions: int


class Topics:
    """Its requests go to the controller. None may go to a group's coordinator: `lag_reader.py` says why."""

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
        except TimeoutError:
            raise Unavailable(f"Kafka did not answer about the topic {name}") from None
        if topic is None:
            raise Unavailable(f"Kafka is still making the topic {name}")
        return topic

    def _describe(self, name: str) -> Topic | None:
        # librdkafka sends admin requests to the broker that metadata last named as controller, and would wait for
        # that one for as long as it was down.
        self.admin.list_topics(name, timeout=_TIMEOUT_SECONDS)
        try:
            asked = self.admin.describe_topics(TopicCollection([name]), request_timeout=_TIMEOUT_SECONDS)
            found = asked[name].result(_TIMEOUT_SECONDS * 2)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        return Topic(str(found.topic_id), len(found.partitions))

    def _create(self, name: str, retention_ms: int) -> None:
        """Make a topic with as many copies as the cluster can hold, up to three, unless the settings give a number.

        Metadata lists only the brokers that are up, but the controller also places copies on those that are down. So
        the controller is asked for three, and then for fewer.
        """
        choices = [self._settings.replication] if self._settings.replication else range(USUAL_REPLICATION, 0, -1)
        for replicas in choices:
            try:
                return self._create_with(name, retention_ms, replicas)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.INVALID_REPLICATION_FACTOR or replicas == choices[-1]:
                    raise

    def _create_with(self, name: str, retention_ms: int, replicas: int) -> None:
        settings = self._settings
        config = {
            "retention.ms": str(retention_ms),
            "max.message.bytes": str(largest_record(settings) + 65_536),
            "min.insync.replicas": str(replicas // 2 + 1 if replicas > 2 else 1),
            # Records are stamped by the broker's clock, so that a service with a skewed clock can still produce.
            "message.timestamp.type": "LogAppendTime",
            **(_KEPT_FOR_EVER if retention_ms == FOR_EVER else {}),
        }
        topic = NewTopic(name, settings.partitions, replicas, config=config)
        try:
            self.admin.create_topics([topic], request_timeout=_TIMEOUT_SECONDS * 2)[name].result(_TIMEOUT_SECONDS * 3)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
