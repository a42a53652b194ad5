"""Faults of Kafka."""

from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.service import Service
from loadtest.chaos.waiting import wait_for

_REWOUND_RECORDS = 500


def kill_broker(deployment: Deployment) -> None:
    """Kill a broker. The next faults come while it is starting again."""
    wait_until_replicated(deployment)
    broker = deployment.rng.choice(deployment.servers.kafka.brokers)
    deployment.begin_fault()
    broker.kill()
    deployment.pause()
    broker.launch()


def kill_all_brokers(deployment: Deployment) -> None:
    wait_until_replicated(deployment)
    deployment.begin_fault()
    deployment.servers.kafka.kill()
    deployment.sleep(deployment.timers.outage_seconds)
    deployment.servers.kafka.start()


def delete_jobs_topic(deployment: Deployment) -> None:
    deployment.topics.delete(deployment.topics.jobs)


def reset_offsets(deployment: Deployment) -> None:
    """Have the executors, or the planners' intake, read again what they have dealt with."""
    role, topic = deployment.rng.choice(
        [("executor", deployment.topics.jobs)] * 2 + [("planner", deployment.topics.intake)]
    )
    replay(deployment, role, topic)


def replay(deployment: Deployment, role: str, topic: str) -> None:
    members = deployment.services.of(role)
    for member in members:
        member.wait_until_ready()
    with ThreadPoolExecutor() as threads:
        list(threads.map(Service.terminate, members))
    try:
        deployment.topics.rewind(topic, _REWOUND_RECORDS)
    finally:
        for member in members:
            member.start()


def wait_until_replicated(deployment: Deployment) -> None:
    """Return once every broker is up and has every record, so that Kafka can spare one."""
    kafka = deployment.servers.kafka
    kafka.wait_until_ready()
    admin = AdminClient({"bootstrap.servers": kafka.bootstrap, "log_level": 0})

    def is_replicated() -> bool:
        try:
            topics = admin.list_topics(timeout=2).topics.values()
        except KafkaException:
            return False
        return all(len(each.isrs) == len(kafka.brokers) for topic in topics for each in topic.partitions.values())

    wait_for(is_replicated, "Kafka's replicas to catch up")
