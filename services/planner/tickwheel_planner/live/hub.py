"""Reading the live topic once for a planner, and waking the streams that each record concerns.

A stream holds no events, only its place in the topic. The newest records are kept here, and a stream that is further
behind, as after a reconnect, reads from Kafka.
"""

import asyncio
import math
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.topics import LIVE_RETENTION_MS, Topics
from tickwheel.internal.model.topic_names import live_topic
from tickwheel.internal.runtime.loops import Alarm, on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import digest
from tickwheel_planner import metrics
from tickwheel_planner.live.events import Subscription, decode
from tickwheel_planner.live.topic_reader import Gone, Record, TopicReader

RENEW_SECONDS = 10
# A tenant's changes are noted for this long after its last stream has been renewed.
LISTEN_MS = 360_000
_KEPT_BYTES = 16 * 1024 * 1024
_RECORDS_AT_ONCE = 100
_GATHER_SECONDS = 0.05
# A shutdown waits for this.
_TAIL_WAIT_SECONDS = 0.25
# Streams take turns with one consumer, and each must get its records before the next moves it elsewhere.
_PAST_WAIT_SECONDS = 2
_UNUSED_SECONDS = 30
_LONG_SECONDS = 3600
# All of a planner's streams together get this many events a second, so that they cannot slow its other work much.
_EVENTS_A_SECOND = 50_000
_SAVED_SECONDS = 0.1


@dataclass(eq=False)
class Follower:
    tenant: str
    subscriptions: list[Subscription]
    # The next event is in the record at `offset`, and `place` events of that record have been passed.
    offset: int = 0
    place: int = 0
    alarm: Alarm = field(default_factory=Alarm)


class Hub:
    def __init__(self, store: Store) -> None:
        self.alarm = Alarm()
        # This is a digest of the topic's id, without which an offset could be taken for another topic's.
        self.topic = ""
        self.end = 0
        # This says when each tenant's changes were last asked for, by Redis's clock.
        self.renewed_ms: dict[str, int] = {}
        self._store = store
        self._followers: defaultdict[str, set[Follower]] = defaultdict(set)
        self._tail: TopicReader | None = None
        self._past: TopicReader | None = None
        self._kept: list[Record] = []
        self._kept_bytes = 0
        self._opening = asyncio.Lock()
        self._used_at = self._free_at = -math.inf

    async def prepare(self, tenant: str) -> None:
        """On return, every change to the tenant's jobs will reach the topic at `end` or later."""
        await self._store.format.require("a stream of events")
        self._used_at = time.monotonic()
        if self._tail is None:
            await self._open()
        if self._store.clock.now() > self.renewed_ms.get(tenant, 0) + RENEW_SECONDS * 1000:
            await self._listen([tenant])

    async def holds(self, offset: int) -> bool:
        if self._first_kept() <= offset <= self.end:
            return True
        oldest, end = await self._past_reader().bounds()
        return oldest <= offset <= end

    @contextmanager
    def following(self, follower: Follower) -> Iterator[None]:
        self._followers[follower.tenant].add(follower)
        try:
            with metrics.EVENT_STREAMS.track_inprogress():
                yield
        finally:
            self._followers[follower.tenant].discard(follower)
            if not self._followers[follower.tenant]:
                del self._followers[follower.tenant]

    async def read(self, offset: int) -> list[Record]:
        """Return some of every tenant's records, from `offset` on. Raises `Gone`."""
        if offset < self._first_kept():
            return await self._past_reader().read(offset)
        first = bisect_left(self._kept, (offset,))
        return self._kept[first : first + _RECORDS_AT_ONCE]

    async def pace(self, events: int) -> None:
        """Wait for as long as these events use up of the planner's allowance."""
        now = time.monotonic()
        self._free_at = max(self._free_at, now - _SAVED_SECONDS) + events / _EVENTS_A_SECOND
        await asyncio.sleep(max(0, self._free_at - now))

    def wake_all(self) -> None:
        for followers in self._followers.values():
            for follower in followers:
                follower.alarm.ring()

    async def read_once(self) -> float:
        if self._followers:
            self._used_at = time.monotonic()
        if self._tail is None or time.monotonic() > self._used_at + _UNUSED_SECONDS:
            self.close()
            return _LONG_SECONDS
        try:
            records = await self._tail.read(self.end)
        except Gone:
            self.close()
            return 0
        if records:
            self._add(records)
        return _GATHER_SECONDS if 0 < len(records) < _RECORDS_AT_ONCE else 0

    async def renew_once(self) -> float:
        self.renewed_ms = {tenant: at for tenant, at in self.renewed_ms.items() if tenant in self._followers}
        if self._followers:
            await self._listen(list(self._followers))
        return on_beat(RENEW_SECONDS)

    def close(self) -> None:
        """Any stream that is left sees that the topic has changed, and ends."""
        for reader in filter(None, (self._tail, self._past)):
            reader.close()
        self._tail = self._past = None
        self.topic, self._kept, self._kept_bytes = "", [], 0
        decode.cache_clear()
        self.wake_all()

    @cached_property
    def _topics(self) -> Topics:
        return Topics(replace(self._store.settings, partitions=1))

    async def _open(self) -> None:
        has_waited = self._opening.locked()
        async with self._opening:
            if self._tail is not None:
                return
            if has_waited:  # each caller would otherwise wait out a timeout of its own, in turn
                raise Unavailable("Kafka, which carries live events, is not answering")
            topic = await self._topics.ensure(live_topic(self._store.settings.namespace), LIVE_RETENTION_MS)
            reader = TopicReader(self._store.settings, _TAIL_WAIT_SECONDS)
            try:
                _, self.end = await reader.bounds()
            except BaseException:
                reader.close()
                raise
            self._tail, self.topic, self._used_at = reader, digest(topic.id)[:6], time.monotonic()
            self.alarm.ring()

    async def _listen(self, tenants: list[str]) -> None:
        now = int(self._store.clock.now())
        await self._store.feeds.listen(tenants, LISTEN_MS, self._followers.keys() & tenants)
        self.renewed_ms |= dict.fromkeys(tenants, now)

    def _first_kept(self) -> int:
        return self._kept[0].offset if self._kept else self.end

    def _past_reader(self) -> TopicReader:
        self._past = self._past or TopicReader(self._store.settings, _PAST_WAIT_SECONDS)
        return self._past

    def _add(self, records: list[Record]) -> None:
        start, self.end = self.end, records[-1].offset + 1
        self._kept += records
        self._kept_bytes += sum(len(record.batches) for record in records)
        if self._kept_bytes > _KEPT_BYTES:
            del self._kept[: len(self._kept) // 4 + 1]
            self._kept_bytes = sum(len(record.batches) for record in self._kept)
        decoded = defaultdict(list)
        for record in records:
            if record.tenant in self._followers:
                decoded[record.tenant].append(decode(record))
        for tenant, followers in self._followers.items():
            mentioned = set[str | None]().union(*(each.subjects for each in decoded[tenant]))
            has_reset = any(each.has_reset for each in decoded[tenant])
            for follower in followers:
                is_concerned = has_reset or any(map(mentioned.issuperset, follower.subscriptions))
                # A stream that these records do not concern is moved past them, at no cost of waking it.
                if follower.offset == start and not is_concerned:
                    follower.offset, follower.place = self.end, 0
                else:
                    follower.alarm.ring()
