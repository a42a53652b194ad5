"""Judging Kafka, from its metadata."""

from collections.abc import Iterator
from contextlib import suppress
from logging.handlers import BufferingHandler

from confluent_kafka import KafkaException, libversion
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource, ResourceType  # type: ignore[attr-defined]

from tickwheel.errors import SetupError
from tickwheel.internal.kafka import config
from tickwheel.internal.kafka.topics import USUAL_REPLICATION, Topics
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import intake_topic, rejected_topic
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
            metadata = admin.list_topics(timeout=_TIMEOUT_SECONDS)
            return [
                *judge_kafka(metadata, settings.namespace, settings.replication),
                *_judge_intake(admin, metadata, settings),
            ]
        except KafkaException as error:
            admin.poll(0)
            causes = [record.getMessage().removeprefix("Kafka: ") for record in errors.buffer] or [error.args[0].str()]
            found = f"{settings.kafka_bootstrap} cannot be reached: {'; '.join(causes)}"
            return [Finding("kafka", "danger", found, _UNREACHABLE)]
    except SetupError as error:
        return [Finding("kafka", "danger", str(error), "Give this command the environment that the services have.")]
    finally:
        config.log.removeHandler(errors)


def judge_kafka(metadata: ClusterMetadata, namespace: str, replication: int | None = None) -> Iterator[Finding]:
    topics = {
        name: topic.partitions.values()
        for name, topic in sorted(metadata.topics.items())
        if name.startswith(f"{namespace}.")
    }
    brokers = counted(len(metadata.brokers), "broker")
    yield Finding("kafka", "ok", f"{brokers} and {counted(len(topics), 'topic')}, through librdkafka {libversion()[0]}")

    leaderless = [name for name, partitions in topics.items() if any(each.leader < 0 for each in partitions)]
    behind = [name for name, parts in topics.items() if any(len(each.isrs) < len(each.replicas) for each in parts)]
    copies = {name: min(len(each.replicas) for each in partitions) for name, partitions in topics.items() if partitions}
    # Metadata lists a broker that is down only as the holder of a copy.
    size = len({*metadata.brokers, *(id for parts in topics.values() for each in parts for id in each.replicas)})
    wanted = min(replication or USUAL_REPLICATION, size)
    short = [f"{name} ({count})" for name, count in copies.items() if count < wanted]
    single = [name for name, count in copies.items() if count == 1]
    if replication and replication > size:
        found = f"TICKWHEEL_REPLICATION is {replication} with {counted(size, 'broker')}, so no new topic can be made"
        remedy = "Lower or unset it, or add brokers. Meanwhile a new queue's jobs come straight from Redis, late."
        yield Finding("kafka topics", "danger", found, remedy)
    if short:
        found = f"some topics have fewer than {wanted} copies: {listed(short)}"
        remedy = "Add copies with kafka-reassign-partitions, and then raise each topic's min.insync.replicas."
        yield Finding("kafka copies", "warning", found, remedy)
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
    elif topics and not short:
        yield Finding("kafka replication", "ok", "every partition is replicated and in sync")


def _judge_intake(admin: AdminClient, metadata: ClusterMetadata, settings: Settings) -> Iterator[Finding]:
    intake, rejected = intake_topic(settings.namespace), rejected_topic(settings.namespace)
    if intake not in metadata.topics:
        return
    if rejected not in metadata.topics:
        found = f"{rejected} is missing or forbidden, so records that the intake rejects are only logged"
        remedy = "Make the topic, or let the planners make and write it. Their log has Kafka's reason."
        yield Finding("intake", "danger", found, remedy)
        return
    with suppress(KafkaException, TimeoutError):  # reading a topic's settings may be forbidden
        largest_in, largest_out = _largest_record(admin, intake), _largest_record(admin, rejected)
        if largest_out < min(largest_in, 1_000_000):
            found = f"{rejected} takes {largest_out:,} bytes, so the copy of a larger rejected record is cut short"
            yield Finding("intake", "warning", found, f"Raise its max.message.bytes to {largest_in}.")


def _largest_record(admin: AdminClient, topic: str) -> int:
    [asked] = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    return int(asked.result(_TIMEOUT_SECONDS)["max.message.bytes"].value)
