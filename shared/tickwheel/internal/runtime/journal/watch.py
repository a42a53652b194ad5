"""Turning the journal on, and making sure that Redis has all that it has. Each service with the setting does this."""

import asyncio
import logging
from collections.abc import Collection, Iterable

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.runtime.data_watch import DATA_LOSS
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.loops import Complaints, on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.journal.gate import BehindJournal
from tickwheel.internal.store.journal.journal import Status

log = logging.getLogger(__name__)

_PASS_SECONDS = 0.5
_WHILE_OFF_SECONDS = 2.0
STALLED = "changes are not reaching the journal, so writes are refused; is Kafka or the dispatcher away?"


def describe_behind(shards: Collection[int], count: int) -> BehindJournal:
    numbers = ", ".join(map(str, sorted(shards)))
    return BehindJournal("Redis" if len(shards) == count else f"Redis (shards: {numbers})")


class JournalWatch:
    def __init__(self, store: Store, topic: JournalTopic, health: Health) -> None:
        self.behind: set[int] = set()
        self._store = store
        self._gate = store.shards.journal
        self._topic = topic
        self._health = health
        self._complaints = Complaints("reading the journal")

    async def open_store(self) -> None:
        """Open the store, unless that would set up an empty Redis in the place of one that the journal has."""
        # Only the first shard is in the same place whatever the count, which opening the store checks.
        is_sure = await self._look([0])
        if 0 in self.behind:
            await self._look(self._store.shards.all)
            raise describe_behind(self.behind, self._store.shards.count)
        if not is_sure and not await Table(self._store.shards, "format").get("format"):
            raise Unavailable("Redis is empty, and Kafka must first say whether it has a journal of what was there")
        await self._store.open()
        await self._look(self._store.shards.all)

    async def run_once(self) -> float:
        await self._look(self._store.shards.all)
        is_on = len(self._gate.known.keys() | self.behind) == self._store.shards.count
        return on_beat(_PASS_SECONDS if is_on else _WHILE_OFF_SECONDS)

    async def _look(self, shards: Iterable[int]) -> bool:
        """Return False if Kafka had to be asked, and was away."""
        statuses, known = await self._store.journal.statuses(shards), self._gate.known
        self._note(statuses)
        doubted = [
            shard
            for shard, (state, _, progress) in statuses.items()
            if state == "off" or (state == "on" and (shard not in known or progress.position < known[shard]))
        ]
        is_sure = not doubted or await self._compare(doubted)
        if doubted:
            statuses |= await self._store.journal.statuses(doubted)
            self._note(statuses)
        for shard, status in statuses.items():
            if status.state == "on":
                # A journal that has been discarded starts again from a lower position.
                earlier = 0 if shard in doubted else known[shard]
                known[shard] = max(earlier, status.progress.confirmed)
        return is_sure

    async def _compare(self, shards: list[int]) -> bool:
        try:
            frames = await asyncio.to_thread(self._topic.last_frames, shards)
        except Unavailable as error:
            self._complaints.note(error)
            for shard in self._gate.known.keys() & set(shards):
                await self._store.journal.compare(shard, self._gate.known[shard])
            return False
        self._complaints.clear()
        for shard in shards:
            await self._store.journal.compare(shard, frames[shard].position if shard in frames else 0, turn_on=True)
        return True

    def _note(self, statuses: dict[int, Status]) -> None:
        found = {shard for shard, status in statuses.items() if status.state == "behind"}
        new, self.behind = found - self.behind, self.behind - statuses.keys() | found
        loss = str(describe_behind(self.behind, self._store.shards.count)) if self.behind else None
        if new:
            log.error("%s", loss)
            DATA_LOSS.inc(len(new))
        stall = STALLED if any(status.is_stalled for status in statuses.values()) else None
        self._gate.refusal = loss if 0 in self.behind else stall
        self._health.warn("journal", loss or stall)
