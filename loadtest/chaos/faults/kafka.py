"""Faults of Kafka."""

from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from loadtest.chaos.scene import Scene
from loadtest.chaos.services import Service
from loadtest.chaos.waiting import wait_for

_REWOUND_RECORDS = 500


def kill_broker(scene: Scene) -> None:
    """Kill a broker. The next faults come while it is starting again."""
    wait_until_replicated(scene)
    broker = scene.rng.choice(scene.servers.kafka.brokers)
    broker.kill()
    scene.hold()
    broker.launch()


def delete_jobs_topic(scene: Scene) -> None:
    scene.topics.delete(scene.topics.jobs)


def reset_offsets(scene: Scene) -> None:
    """Have the executors, or the planners' intake, read again what they have dealt with."""
    role, topic = scene.rng.choice([("executor", scene.topics.jobs)] * 2 + [("planner", scene.topics.intake)])
    replay(scene, role, topic)


def replay(scene: Scene, role: str, topic: str) -> None:
    members = scene.services.of(role)
    for member in members:
        member.wait_until_ready()
    with ThreadPoolExecutor() as threads:
        list(threads.map(Service.terminate, members))
    try:
        scene.topics.rewind(topic, _REWOUND_RECORDS)
    finally:
        for member in members:
            member.start()


def wait_until_replicated(scene: Scene) -> None:
    """Return once every broker is up and has every record, so that Kafka can spare one."""
    kafka = scene.servers.kafka
    kafka.wait_until_ready()
    admin = AdminClient({"bootstrap.servers": kafka.bootstrap, "log_level": 0})

    def is_replicated() -> bool:
        try:
            topics = admin.list_topics(timeout=2).topics.values()
        except KafkaException:
            return False
        return all(len(each.isrs) == len(kafka.brokers) for topic in topics for each in topic.partitions.values())

    wait_for(is_replicated, "Kafka's replicas to catch up")
