"""Keeping up with the list of queues."""

from contextlib import suppress

from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import JOBS_RETENTION_MS, Refused
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store

_PASS_SECONDS = 2.0


class QueueKeeper:
    """Makes a new queue's topic before its first job is due, and finishes a pause whose planner died half way."""

    def __init__(self, store: Store, producer: ConfirmingProducer) -> None:
        self._store = store
        self._producer = producer
        self._copied_versions: dict[str, int] = {}

    async def run_once(self) -> float:
        queues = await self._store.queues.of_tenant(None)
        for queue_id, row in queues.items():
            if self._copied_versions.get(queue_id, 0) != row["version"]:
                await self._store.queues.copy_mode(queue_id, row)
                self._copied_versions[queue_id] = row["version"]
        for queue_id in queues:
            with suppress(Refused):  # this is reported when the queue's jobs are sent
                await self._producer.prepare(jobs_topic(self._store.settings.namespace, queue_id), JOBS_RETENTION_MS)
        return on_beat(_PASS_SECONDS)
