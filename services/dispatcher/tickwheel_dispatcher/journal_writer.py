"""Writing the journals of the shards that this dispatcher owns. It does so wherever the journal is on."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.runtime.loops import Alarm, Complaints, on_beat
from tickwheel.internal.store import Store
from tickwheel_dispatcher.shard_journal import Replaced, ShardJournal

_PASS_SECONDS = 0.5
_IDLE_SECONDS = 3600.0
_CHECK_SECONDS = 2.0
# A rewrite leaves this much room between its steps for due jobs.
_STEP_SECONDS = 0.02


class JournalWriter:
    """`run_once` finds the shards that have work, and each shard has a `write_shard` loop that its alarm wakes."""

    def __init__(self, store: Store, topic: JournalTopic, journalled: Callable[[], Collection[int]]) -> None:
        self.alarms = [Alarm() for _ in store.shards.all]
        self._store = store
        self._topic = topic
        self._journalled = journalled
        self._open: dict[int, ShardJournal] = {}
        self._complaints = Complaints("writing the journal")

    def wake(self, shard: int) -> None:
        self.alarms[shard].ring()

    async def run_once(self) -> float:
        owned = set(self._journalled())
        self._open = {shard: journal for shard, journal in self._open.items() if shard in owned}
        if unopened := owned - self._open.keys():
            await self._open_shards(unopened)
        for shard, status in (await self._store.journal.statuses(owned)).items():
            if journal := self._open.get(shard):
                has_changed = status.waited_ms is not None or status.progress.position != journal.progress.position
                if has_changed or self._may_rewrite(journal):
                    self.wake(shard)
        return on_beat(_PASS_SECONDS)

    async def write_shard(self, shard: int) -> float:
        if (journal := self._open.get(shard)) is None:
            return _IDLE_SECONDS
        try:
            await (journal.advance_rewrite() if self._may_rewrite(journal) else journal.write_changes())
        except (Replaced, TickwheelError) as error:
            if isinstance(error, TickwheelError):
                self._complaints.note(error)
            self._open.pop(shard, None)
            return _IDLE_SECONDS
        self._complaints.clear()
        return _STEP_SECONDS if journal.is_rewriting else _IDLE_SECONDS

    async def check_topic(self) -> float:
        """Notice a Kafka that is away, or that has lost records, even while there is nothing to write."""
        if written := {shard: journal.end_offset for shard, journal in self._open.items()}:
            try:
                found = await asyncio.to_thread(self._topic.offsets, written)
            except Unavailable:
                await self._show_stall(written)
                raise
            for shard, end_offset in written.items():
                if (found[shard].stop if shard in found else 0) < end_offset:
                    self._open.pop(shard, None)
        return on_beat(_CHECK_SECONDS)

    def _may_rewrite(self, journal: ShardJournal) -> bool:
        """Shards take turns, unless their journals are not yet complete."""
        if journal.is_rewriting or not journal.progress.is_complete:
            return True
        return journal.needs_rewrite() and not any(other.is_rewriting for other in self._open.values())

    async def _open_shards(self, shards: Collection[int]) -> None:
        # Redis is read first. Kafka must then have all that it shows as confirmed, whoever has been writing.
        statuses = await self._store.journal.statuses(shards)
        try:
            offsets = await asyncio.to_thread(self._topic.offsets, shards)
            frames = await asyncio.to_thread(self._topic.last_frames, shards)
        except Unavailable:
            await self._show_stall(shards)
            raise
        for shard, (state, _, progress) in statuses.items():
            last = frames[shard].position if shard in frames else 0
            if state != "on" or await self._store.journal.compare(shard, last) != "on":
                continue
            if last < progress.confirmed:
                await self._store.journal.start_afresh(shard)
                continue
            end_offset = offsets[shard].stop if shard in offsets else 0
            self._open[shard] = ShardJournal(self._store, self._topic, shard, progress, end_offset)

    async def _show_stall(self, shards: Collection[int]) -> None:
        """Have planners refuse writes at once, rather than make each and wait in vain."""
        for shard in shards:
            with suppress(Unavailable):
                await self._store.journal.probe(shard)
