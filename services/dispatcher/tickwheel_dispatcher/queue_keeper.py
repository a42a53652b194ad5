"""Keeping up with the list of queues."""

import time
from collections import deque
from collections.abc import Container
from contextlib import suppress

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import JOBS_RETENTION_MS, Refused
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.loops import Complaints, on_beat
from tickwheel.internal.store import Store

_PASS_SECONDS = 2.0
# This many known topics are looked at in a pass, in turn, so that a pass costs the same however many there are.
_REVISITS = 10
_LONGEST_PASS_SECONDS = 1.0


class QueueKeeper:
    """Makes a new queue's topic before its first job is due, finishes a half-made pause, and follows up deletions."""

    def __init__(self, store: Store, producer: ConfirmingProducer, health: Health) -> None:
        self._store = store
        self._producer = producer
        self._health = health
        self._copied_versions: dict[str, int] = {}
        self._known: deque[str] = deque()
        self._refusals: dict[str, Refused] = {}
        self._complaints = Complaints("making topics")

    async def run_once(self) -> float:
        # These need every shard, and the rest of the pass must not wait for one that is away.
        with suppress(Unavailable):
            await self._store.queue_deletion.follow_up()
            await self._store.tenant_deletion.follow_up()
        queues = await self._store.queues.of_tenant(None)
        self._forget_all_but(queues)
        for queue_id, row in queues.items():
            if self._copied_versions.get(queue_id, 0) != row["version"]:
                await self._store.queues.copy_mode(queue_id, row)
                self._copied_versions[queue_id] = row["version"]
        deadline = time.monotonic() + _LONGEST_PASS_SECONDS
        for queue_id in queues.keys() - self._known:
            await self._prepare(queue_id)
            self._known.append(queue_id)
            if time.monotonic() > deadline:
                return 0
        for _ in range(min(_REVISITS, len(self._known))):
            self._known.rotate()
            await self._prepare(self._known[0])
        self._report_refusals()
        return on_beat(_PASS_SECONDS)

    def _forget_all_but(self, queue_ids: Container[str]) -> None:
        for queue_id in [each for each in self._known if each not in queue_ids]:
            self._known.remove(queue_id)
            self._copied_versions.pop(queue_id, None)
            self._refusals.pop(queue_id, None)

    async def _prepare(self, queue_id: str) -> None:
        try:
            await self._producer.prepare(jobs_topic(self._store.settings.namespace, queue_id), JOBS_RETENTION_MS)
        except Refused as error:
            self._refusals[queue_id] = error
        else:
            self._refusals.pop(queue_id, None)

    def _report_refusals(self) -> None:
        if refusal := next(iter(self._refusals.values()), None):
            self._complaints.note(refusal)
        else:
            self._complaints.clear()
        self._health.warn("topics", f"queues with no topic: {len(self._refusals)}. {refusal}" if refusal else None)
