"""Reading the last record of a topic's first partition."""

import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.kafka.topics import kafka_failure
from tickwheel.internal.model.settings import Settings

_TIMEOUT_SECONDS = 3


def read_last_record(settings: Settings, topic: str) -> bytes | None:
    """Return its value, or None if there is none. This blocks, and joins no group."""
    consumer = make_client(Consumer, settings, {"fetch.wait.max.ms": 10}, group_id=topic, enable_auto_commit=False)
    try:
        try:
            first, end = consumer.get_watermark_offsets(TopicPartition(topic, 0), _TIMEOUT_SECONDS)
        except KafkaException:
            time.sleep(0.5)  # a topic that has only just been made has no leader yet
            first, end = consumer.get_watermark_offsets(TopicPartition(topic, 0), _TIMEOUT_SECONDS)
        if first >= end:
            return None
        consumer.assign([TopicPartition(topic, 0, end - 1)])
        if (message := consumer.poll(_TIMEOUT_SECONDS)) is None:
            raise Unavailable(f"Kafka did not deliver the last record of {topic}")
        if error := message.error():
            raise KafkaException(error)
        return message.value()
    except KafkaException as error:
        raise kafka_failure(f"Kafka cannot read the topic {topic}", error.args[0]) from None
    finally:
        consumer.close()
