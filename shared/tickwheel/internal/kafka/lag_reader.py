"""The program that asks Kafka for the lag. It answers each line of JSON on its input with one on its output.

librdkafka aborts its process when a request for a group's offsets times out or loses its broker at the wrong moment, so
no service makes such a request itself. This file is run by its path and imports nothing of Tickwheel, to start quickly.
"""

import json
import os
import resource
import signal
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

_TIMEOUT_SECONDS = 2
_SECONDS_PER_TOPIC = 0.01
# librdkafka's time for a request grows with the square of its partitions.
_PARTITIONS_PER_REQUEST = 256


def read_lags(admin: AdminClient, prefix: str, name: str) -> dict[str, list[int | None]]:
    """Return the lag of each partition of the topic `name`, and of the topics that start with `prefix`."""
    lags: dict[str, list[int | None]] = {
        topic: [None] * len(described.partitions)
        for topic, described in admin.list_topics(timeout=_TIMEOUT_SECONDS).topics.items()
        if topic.startswith(prefix) or topic == name
    }
    seconds = _TIMEOUT_SECONDS + _SECONDS_PER_TOPIC * len(lags)
    # The requests outlast the wait for them, so that this program is replaced before any of them times out.
    deadline, patience = time.monotonic() + seconds, {"request_timeout": seconds + 30}
    places = [TopicPartition(topic, partition) for topic, each in lags.items() for partition in range(len(each))]
    starts, ends = dict[TopicPartition, Future[Any]](), dict[TopicPartition, Future[Any]]()
    earliest: Any = OffsetSpec.earliest()  # type: ignore[no-untyped-call]
    latest: Any = OffsetSpec.latest()  # type: ignore[no-untyped-call]
    for first in range(0, len(places), _PARTITIONS_PER_REQUEST):
        some = places[first : first + _PARTITIONS_PER_REQUEST]
        starts |= admin.list_offsets(dict.fromkeys(some, earliest), **patience)
        ends |= admin.list_offsets(dict.fromkeys(some, latest), **patience)
    # A topic's group has the topic's name. Kafka answers for one group in a call, so the calls are sent together.
    groups = {
        topic: admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)], **patience)[topic]
        for topic in lags
    }
    committed = {
        topic: {each.partition: each.offset for each in group.topic_partitions if each.topic == topic}
        for topic, future in groups.items()
        if (group := _answer(future, deadline)) is not None
    }
    for place in places:
        start, end = _answer(starts[place], deadline), _answer(ends[place], deadline)
        if start is not None and end is not None and place.topic in committed:
            # Records that have passed retention cannot be read, so they do not count as lag.
            position = max(start.offset, committed[place.topic].get(place.partition, 0))
            lags[place.topic][place.partition] = max(0, end.offset - position)
    return lags


def _answer(future: Future[Any], deadline: float) -> Any:
    with suppress(KafkaException, TimeoutError):
        return future.result(max(0, deadline - time.monotonic()))
    return None


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    admin = None
    with suppress(KafkaException, BrokenPipeError):
        for line in sys.stdin:
            request = json.loads(line)
            if admin is None:
                admin = AdminClient(request["properties"], error_cb=lambda _: None)
            print(json.dumps(read_lags(admin, request["prefix"], request["name"])), flush=True)
            admin.poll(0)  # errors queue up until they are served
    # Destroying the client would wait for its requests.
    os._exit(0)


if __name__ == "__main__":
    main()
