"""Whether Kafka answers. It is asked only on demand, and no caller waits long."""

import asyncio
import math
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tickwheel.internal.kafka.config import make_client
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import events_topic

_TIMEOUT_SECONDS = 2.0
_FRESH_SECONDS = 1.0
# For this long after a failure, callers are told of it without waiting for the next try.
_FAILURE_STANDS_SECONDS = 3.0


class KafkaPresence:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admin: AdminClient | None = None
        self._asking: asyncio.Task[None] | None = None
        self._trouble: str | None = None
        self._known_at = -math.inf

    async def trouble(self) -> str | None:
        """Return what is wrong with Kafka, as a clause, or None if it answers."""
        age = time.monotonic() - self._known_at
        if age > _FRESH_SECONDS:
            if self._asking is None or self._asking.done():
                self._asking = asyncio.create_task(self._refresh(), name="asking Kafka")
            if self._trouble is None or age > _FAILURE_STANDS_SECONDS:
                await asyncio.shield(self._asking)
        return self._trouble

    async def _refresh(self) -> None:
        self._trouble = await asyncio.to_thread(self._ask)
        self._known_at = time.monotonic()

    def _ask(self) -> str | None:
        if self._admin is None:
            self._admin = make_client(AdminClient, self._settings, {"allow.auto.create.topics": False})
        name = events_topic(self._settings.namespace)
        try:
            topic = self._admin.list_topics(name, timeout=_TIMEOUT_SECONDS).topics[name]
        except KafkaException:
            return f"gave no answer within {_TIMEOUT_SECONDS:g} s"
        finally:
            self._admin.poll(0)  # errors queue up until they are served
        return "has partitions with no leader" if any(each.leader < 0 for each in topic.partitions.values()) else None
