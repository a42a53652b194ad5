"""Following the intake topic.

An offset is committed only once its record is in Redis or has been rejected. Redis also keeps, for each partition, the
last offset that was applied, so reading the topic again repeats nothing. If Kafka loses a partition's tail, the records
that take over its offsets are read and applied as the new ones that they are.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from contextlib import suppress
from itertools import pairwise
from typing import Any

from tickwheel.internal.kafka.consumer import GroupConsumer, Received
from tickwheel.internal.kafka.lost_tail import LostTailFinder, fingerprint_of
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import INTAKE_RETENTION_MS, Topics
from tickwheel.internal.model.topic_names import intake_topic
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.loops import Alarm
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.intake_progress import IntakeProgress, Progress
from tickwheel_planner import metrics
from tickwheel_planner.admission import Admission
from tickwheel_planner.intake_records import IntakeRecords
from tickwheel_planner.intake_rejections import Rejections

log = logging.getLogger(__name__)

_MOST_HELD = 2000
_IDLE_SECONDS = 2.0
# A partition that sends nothing is checked this often, since a log refilled to its old length sends nothing either.
_CHECK_SECONDS = 10.0
_QUICKEST_RESTART_MS = 1000

# This is a topic's id and a partition.
_Place = tuple[str, int]


class Intake:
    def __init__(
        self, store: Store, admission: Admission, topics: Topics, producer: ConfirmingProducer, health: Health
    ) -> None:
        self.alarm = Alarm()
        name = intake_topic(store.settings.namespace)
        self.consumer = GroupConsumer(store.settings, topics, name, INTAKE_RETENTION_MS, self._receive, self._room)
        self._store = store
        self._topics = topics
        self._health = health
        self._records = IntakeRecords(store, admission)
        self._rejections = Rejections(store.settings.namespace, producer, health)
        self._lost_tails = LostTailFinder(store.settings, name)
        self._loop = asyncio.get_running_loop()
        self._arrived: deque[tuple[str, list[Received]]] = deque()
        self._held: defaultdict[_Place, list[Received]] = defaultdict(list)
        self._check_at: dict[_Place, float] = {}
        # This has the offset and leader epoch of the last record that this planner applied.
        self._last_applied: dict[_Place, tuple[int | None, int | None]] = {}
        self._finding = asyncio.Lock()

    async def run_once(self) -> float:
        """Apply the records in hand. If a server is away they stay, and are applied again from their start."""
        if self.consumer.failure is not None:
            raise RuntimeError("reading the intake topic failed") from self.consumer.failure
        self._health.warn("intake", self.consumer.refusal)
        await self._rejections.prepare()
        if not (places := self._places_to_visit()):
            return _IDLE_SECONDS
        topic_id = (await self._topics.ensure(self.consumer.name, INTAKE_RETENTION_MS)).id
        # Each visit runs to its end, since other partitions may be on brokers that answer.
        for failure in await asyncio.gather(*(self._visit(each, topic_id) for each in places), return_exceptions=True):
            if failure is not None:
                raise failure
        return 0

    async def _visit(self, place: _Place, topic_id: str) -> None:
        self._check_at[place] = time.monotonic() + _CHECK_SECONDS
        # The records of a topic that was replaced are dropped and read again. Under the old topic's offsets, the new
        # topic's records would be mistaken for replays.
        count = await self._follow(place) if place[0] == topic_id else len(self._held[place])
        self._held[place] = self._held[place][count:]
        self.consumer.wake()

    def _places_to_visit(self) -> list[_Place]:
        while self._arrived:
            topic_id, batch = self._arrived[0]
            for received in batch:
                self._held[topic_id, received[0].partition() or 0].append(received)
            self._arrived.popleft()
        topic, now = self.consumer.topic, time.monotonic()
        assigned = [(topic.id, partition) for partition in self.consumer.partitions] if topic else []
        unchecked = [place for place in assigned if now >= self._check_at.get(place, 0)]
        return sorted({*unchecked, *(place for place, held in self._held.items() if held)})

    async def _follow(self, place: _Place) -> int:
        """Deal with a partition's first records in hand, as far as their offsets rise. Returns how many that was."""
        partition, held, stored = place[1], self._held[place], IntakeProgress(self._store.shards, *place)
        offsets: list[Any] = [message.offset() for message, _ in held]
        count = next((at for at, (one, other) in enumerate(pairwise(offsets), 1) if other <= one), len(held))
        progress = await stored.read()
        if progress.seen < progress.start and not self.consumer.go_back(partition, progress.start, progress.name):
            return count
        # What was read before the consumer went back, or lost the partition, will be read again.
        records = [received for received in held[:count] if self.consumer.is_current(received)]
        lost_from = None if self._follows_on(place, progress, records) else await self._find_loss(partition, progress)
        if lost_from is None:
            await self._apply(stored, progress, records)
            if records:
                self._last_applied[place] = records[-1][0].offset(), records[-1][0].leader_epoch()
            return count
        kept = [received for received in records if (received[0].offset() or 0) < lost_from]
        await self._apply(stored, progress, kept)
        # Records from before the loss are finished first, while their offsets still tell which have been applied.
        if len(kept) < len(records) or progress.applied >= lost_from - 1:
            source = f"{self.consumer.name}[{partition}]"
            log.error("Kafka lost %s from offset %d; reading the records that replace those", source, lost_from)
            progress = await stored.note_loss(progress, lost_from)
            metrics.INTAKE_LOG_LOSSES.inc()
            self.consumer.go_back(partition, progress.start, progress.name)
        return count

    def _follows_on(self, place: _Place, progress: Progress, records: list[Received]) -> bool:
        """Only a restart or a change of leader can lose a tail. The one takes time, and the other raises the epoch."""
        if not records or (epoch := (first := records[0][0]).leader_epoch()) is None:
            return False
        is_next = self._last_applied.get(place) == (progress.seen, epoch) and first.offset() == progress.seen + 1
        return is_next and 0 <= first.timestamp()[1] - progress.latest_ms < _QUICKEST_RESTART_MS

    async def _find_loss(self, partition: int, progress: Progress) -> int | None:
        if progress.seen < 0:
            return None
        async with self._finding:
            return await asyncio.to_thread(
                self._lost_tails.find, partition, progress.seen, progress.fingerprint, progress.latest_ms
            )

    async def _apply(self, stored: IntakeProgress, progress: Progress, records: list[Received]) -> None:
        messages: list[Any] = [message for message, _ in records]
        if messages and (last := messages[-1]).offset() > progress.seen:
            latest_ms = max(message.timestamp()[1] for message in messages)
            await stored.note_seen(progress, last.offset(), fingerprint_of(last), latest_ms)
        if new := [message for message in messages if message.offset() > progress.applied]:
            await self._rejections.reject(await self._records.apply(progress.name, new))
            await self._store.submission.intake_offset(progress.name, new[-1].offset())
        for message, unsettled in records:
            unsettled.discard(message.offset())
        metrics.INTAKE_RECORDS.inc(len(records))

    def _room(self) -> int:
        arrived = sum(len(batch) for _, batch in self._arrived.copy())
        return _MOST_HELD - arrived - sum(map(len, self._held.copy().values()))

    def _receive(self, batch: list[Received]) -> None:
        assert self.consumer.topic is not None
        self._arrived.append((self.consumer.topic.id, batch))
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.alarm.ring)
