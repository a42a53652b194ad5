"""Reading the bounds and the last record of a topic's first partition."""

import time

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.kafka.topics import kafka_failure
from tickwheel.internal.model.settings import Settings

_TIMEOUT_SECONDS = 3


def first_and_end(consumer: Consumer, topic: str) -> tuple[int, int]:
    """Return the oldest offset and the next. A topic that has only just been made needs a moment to get its leader."""
    give_up_at = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            if found := consumer.get_watermark_offsets(TopicPartition(topic, 0), _TIMEOUT_SECONDS):
                return found
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        except KafkaException:
            if time.monotonic() >= give_up_at:
                raise
        time.sleep(0.05)


def read_last_record(settings: Settings, topic: str) -> bytes | None:
    """Return its value, or None if there is none. This blocks, and joins no group."""
    consumer = make_client(Consumer, settings, {"fetch.wait.max.ms": 10}, group_id=topic, enable_auto_commit=False)
    try:
        first, end = first_and_end(consumer, topic)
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
