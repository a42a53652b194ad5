"""Judging Kafka, from its metadata."""

from collections.abc import Iterator
from logging.handlers import BufferingHandler

from confluent_kafka import KafkaException, libversion
from confluent_kafka.admin import ClusterMetadata  # type: ignore[attr-defined]

from tickwheel.errors import SetupError
from tickwheel.internal.kafka import config
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.settings import Settings
from tickwheel_cli.doctor.findings import Finding, listed
from tickwheel_cli.output import counted

_TIMEOUT_SECONDS = 4
_UNREACHABLE = (
    "Check TICKWHEEL_KAFKA_BOOTSTRAP, the TLS and SASL properties in TICKWHEEL_KAFKA_CONFIG, and that the brokers run. "
    "Meanwhile executors take jobs straight from Redis, late, and the audit log waits."
)


def examine_kafka(settings: Settings) -> list[Finding]:
    """Check Kafka. This blocks for a few seconds at most."""
    # Only the client's error callback, which logs, can tell a wrong password from an outage.
    config.log.addHandler(errors := BufferingHandler(capacity=100))
    try:
        admin = Topics(settings).admin
        try:
            return list(judge_kafka(admin.list_topics(timeout=_TIMEOUT_SECONDS), settings.namespace))
        except KafkaException as error:
            admin.poll(0)
            causes = [record.getMessage().removeprefix("Kafka: ") for record in errors.buffer] or [error.args[0].str()]
            found = f"{settings.kafka_bootstrap} cannot be reached: {'; '.join(causes)}"
            return [Finding("kafka", "danger", found, _UNREACHABLE)]
    except SetupError as error:
        return [Finding("kafka", "danger", str(error), "Give this command the environment that the services have.")]
    finally:
        config.log.removeHandler(errors)


def judge_kafka(metadata: ClusterMetadata, namespace: str) -> Iterator[Finding]:
    topics = {
        name: topic.partitions.values()
        for name, topic in sorted(metadata.topics.items())
        if name.startswith(f"{namespace}.")
    }
    brokers = counted(len(metadata.brokers), "broker")
    yield Finding("kafka", "ok", f"{brokers} and {counted(len(topics), 'topic')}, through librdkafka {libversion()[0]}")

    leaderless = [name for name, partitions in topics.items() if any(each.leader < 0 for each in partitions)]
    behind = [name for name, parts in topics.items() if any(len(each.isrs) < len(each.replicas) for each in parts)]
    single = [name for name, partitions in topics.items() if any(len(each.replicas) == 1 for each in partitions)]
    if leaderless:
        found = f"some partitions have no leader, so nothing passes through them: {listed(leaderless)}"
        yield Finding("kafka replication", "danger", found, "Start the brokers that are down.")
    elif behind:
        found = f"some replicas are out of sync, so one more failure may stop these topics: {listed(behind)}"
        yield Finding("kafka replication", "warning", found, "Start the brokers that are down, or let them catch up.")
    elif single:
        found = f"losing a broker's disk loses audit events and unread intake: one copy of {listed(single)}"
        remedy = "For production, run three brokers, and reassign the topics that were made with fewer."
        yield Finding("kafka replication", "warning", found, remedy)
    elif topics:
        yield Finding("kafka replication", "ok", "every partition is replicated and in sync")
