"""Reading one queue's topic into its backlogs."""

import asyncio
import logging
import time
from collections.abc import Callable, Container
from contextlib import suppress

from tickwheel.internal.kafka.consumer import GroupConsumer, Received
from tickwheel.internal.kafka.topics import JOBS_RETENTION_MS, Topics
from tickwheel.internal.model.delivery import Delivery, UnreadableRecord, decode_record
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store import Store
from tickwheel_executor import metrics
from tickwheel_executor.backlog import Backlog
from tickwheel_executor.served_queue import ServedQueue

log = logging.getLogger(__name__)

_MOST_RECORDS = 5000
_MOST_BYTES = 32 * 1024 * 1024
# After a record arrives, Kafka counts as delivering for the first of these times. More records like it may be on their
# way for the second.
_FLOWING_SECONDS = 1.5
_ARRIVING_SECONDS = 0.25


class QueueConsumer:
    """Reads one queue's topic.

    `thread_types` get a backlog of their own, so that waiting for a thread delays no others.
    """

    def __init__(
        self,
        queue: ServedQueue,
        store: Store,
        topics: Topics,
        thread_types: Container[str],
        unreachable: Container[int],
        on_arrival: Callable[[], None],
    ) -> None:
        self.queue = queue
        self.backlogs = [
            Backlog(queue, threads, unreachable) for threads in ((False, True) if thread_types else (False,))
        ]
        topic = jobs_topic(store.settings.namespace, queue.id)
        self.kafka = GroupConsumer(store.settings, topics, topic, JOBS_RETENTION_MS, self._decode, self._room)
        self._store = store
        self._thread_types = thread_types
        self._on_arrival = on_arrival
        self._loop = asyncio.get_running_loop()
        self._capacity = _MOST_RECORDS
        # Each count is written by one thread only. The difference is the records that are on their way to the loop.
        self._decoded = self._added = 0
        self._latest_arrival = (-_FLOWING_SECONDS, 0)

    @property
    def is_flowing(self) -> bool:
        return time.monotonic() - self._latest_arrival[0] < _FLOWING_SECONDS

    def oldest_due_ms(self) -> int | None:
        """Return the oldest due time among the records that it holds, or has only just had."""
        times = [backlog.oldest_due_ms() for backlog in self.backlogs]
        arrived, due_ms = self._latest_arrival
        times += [due_ms] if time.monotonic() - arrived < _ARRIVING_SECONDS else []
        return min(filter(None, times), default=None)

    def note_room(self) -> None:
        if self._room() > self._capacity // 4:
            self.kafka.wake()

    def _room(self) -> int:
        return self._capacity - (self._decoded - self._added) - sum(backlog.size for backlog in self.backlogs)

    def _decode(self, records: list[Received]) -> None:
        deliveries, size, shards = [], 0, self._store.shards.count
        for message, unsettled in records:
            offset: int = message.offset()  # type: ignore[assignment]
            try:
                delivery = decode_record(message.value(), shards)
            except UnreadableRecord as error:
                log.warning("passing over %s[%s] at %d: %s", self.kafka.name, message.partition(), offset, error)
                metrics.UNDECODABLE.inc()
                unsettled.discard(offset)
                continue
            delivery.offset, delivery.unsettled = offset, unsettled
            deliveries.append(delivery)
            size += len(message)
        if deliveries:
            self._capacity = max(64, min(_MOST_RECORDS, _MOST_BYTES * len(deliveries) // size))
            self._decoded += len(deliveries)
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._add, deliveries)

    def _add(self, deliveries: list[Delivery]) -> None:
        now_ms = self._store.clock.now()
        self._latest_arrival = time.monotonic(), deliveries[0].due_ms
        if self._thread_types:
            for backlog in self.backlogs:
                wanted = backlog.uses_threads
                backlog.add(
                    [each for each in deliveries if (each.body["type"] in self._thread_types) == wanted], now_ms
                )
        else:
            self.backlogs[0].add(deliveries, now_ms)
        self._added += len(deliveries)
        self._on_arrival()
