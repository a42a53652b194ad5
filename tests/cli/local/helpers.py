"""Small tools for the tests of the embedded servers."""

import time
from collections.abc import Callable
from typing import TypeVar

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.harness import PATIENCE

T = TypeVar("T")


def eventually(condition: Callable[[], T | None], timeout: float = PATIENCE) -> T:
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return outcome


def is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def create_topic(config: dict[str, str], topic: str) -> None:
    admin = AdminClient(config)
    admin.create_topics([NewTopic(topic, num_partitions=1)])[topic].result(60)


def send(config: dict[str, str], topic: str, value: bytes) -> None:
    errors = []
    producer = Producer(config)
    producer.produce(topic, value, on_delivery=lambda error, _: errors.append(error))
    producer.flush(60)
    assert errors == [None]


def first_value(config: dict[str, str], topic: str) -> bytes | None:
    consumer = Consumer({**config, "group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 10})
    try:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        return eventually(lambda: consumer.poll(0.1)).value()
    finally:
        consumer.close()
