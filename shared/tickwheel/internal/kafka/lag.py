"""How far each topic's consumer group is behind."""

import asyncio
import math
import time
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import intake_topic

# This maps a topic to each partition's count of uncommitted records, which is None where Kafka did not say.
Lags = dict[str, list[int | None]]

_TIMEOUT_SECONDS = 2
_FRESH_SECONDS = 1.0
_USABLE_SECONDS = 30.0
# With many topics a reading takes a while, and is then kept for this many times as long.
_REST_FACTOR = 10


def total_lag(partitions: list[int | None] | None) -> int | None:
    """Return none unless every partition's lag is known."""
    return None if partitions is None or None in partitions else sum(filter(None, partitions))


class LagWatch:
    """A cache of the lag. It asks Kafka only on demand, and keeps no caller waiting longer than that caller allows."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lags: Lags | None = None
        self._fresh_until = self._usable_until = -math.inf
        self._reading: asyncio.Task[None] | None = None

    async def latest(self, wait_seconds: float) -> Lags | None:
        """Return the lag of the jobs topics and the intake, or None if Kafka has not answered lately."""
        if time.monotonic() > self._fresh_until:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._refresh(), name="consumer lag")
            await asyncio.wait([self._reading], timeout=wait_seconds)
        return self._lags if time.monotonic() < self._usable_until else None

    async def _refresh(self) -> None:
        started = time.monotonic()
        self._lags = await asyncio.to_thread(self._read)
        now = time.monotonic()
        rest = 0 if self._lags is None else min((now - started) * _REST_FACTOR, _USABLE_SECONDS / 2)
        self._fresh_until, self._usable_until = now + max(_FRESH_SECONDS, rest), now + _USABLE_SECONDS

    @cached_property
    def _admin(self) -> AdminClient:
        return Topics(self._settings).admin

    def _read(self) -> Lags | None:
        namespace = self._settings.namespace
        try:
            sizes = {
                name: len(topic.partitions)
                for name, topic in self._admin.list_topics(timeout=_TIMEOUT_SECONDS).topics.items()
                if name.startswith(f"{namespace}.jobs.") or name == intake_topic(namespace)
            }
            return _read_lags(self._admin, sizes) if sizes else {}
        except KafkaException:
            return None
        finally:
            self._admin.poll(0)  # errors queue up until they are served


def _read_lags(admin: AdminClient, sizes: dict[str, int]) -> Lags:
    places = [TopicPartition(topic, partition) for topic, size in sizes.items() for partition in range(size)]
    starts, ends = (
        admin.list_offsets(dict.fromkeys(places, spec), request_timeout=_TIMEOUT_SECONDS)
        for spec in (OffsetSpec.earliest(), OffsetSpec.latest())  # type: ignore[no-untyped-call]
    )
    committed = _read_committed(admin, sizes)
    lags: Lags = {topic: [None] * size for topic, size in sizes.items()}
    for place in places:
        start, end = _answer(starts[place]), _answer(ends[place])
        if start is not None and end is not None and place.topic in committed:
            # Records that have passed retention cannot be read, so they do not count as lag.
            position = max(start.offset, committed[place.topic].get(place.partition, 0))
            lags[place.topic][place.partition] = max(0, end.offset - position)
    return lags


def _read_committed(admin: AdminClient, topics: Collection[str]) -> dict[str, dict[int, int]]:
    """Return the committed offsets of each topic's group, which has the topic's name.

    Kafka answers for one group in a call, so the calls are sent together.
    """
    asked = {
        topic: admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(topic)], request_timeout=_TIMEOUT_SECONDS
        )[topic]
        for topic in topics
    }
    return {
        topic: {each.partition: each.offset for each in group.topic_partitions if each.topic == topic}
        for topic, future in asked.items()
        if (group := _answer(future)) is not None
    }


def _answer(future: Future[Any]) -> Any:
    with suppress(KafkaException):
        return future.result()
    return None
