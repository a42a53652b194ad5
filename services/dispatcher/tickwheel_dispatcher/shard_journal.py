"""Writing one shard's journal: its changes as they come, and now and then a rewrite that replaces all before it."""

import asyncio
from dataclasses import dataclass

from tickwheel.internal.kafka.journal_topic import Frame, JournalTopic
from tickwheel.internal.store import Store
from tickwheel.internal.store.journal.entries import as_lines, count_things, entries_of
from tickwheel.internal.store.journal.journal import WALKS, Progress
from tickwheel_dispatcher import metrics

# A rewrite is due once what was added since the last is half as many things, or as many bytes, and at least these.
_FEWEST_THINGS, _FEWEST_BYTES = 200, 256 * 1024
_SHORTEST_GAP_MS = 60_000
# Idempotency keys lapse without any change being noted.
_LONGEST_GAP_MS = 86_400_000


class Replaced(Exception):
    """This shard's journal is no longer as its writer left it."""


@dataclass
class _Rewrite:
    start: int
    offset: int
    before: Progress
    walks: list[str]
    cursor: bytes = b"0"


class ShardJournal:
    """It is made once the shard has been compared with its journal. After any error it must be made afresh."""

    def __init__(self, store: Store, topic: JournalTopic, shard: int, progress: Progress, end_offset: int) -> None:
        self.progress = progress
        self.end_offset = end_offset
        self._store = store
        self._topic = topic
        self._shard = shard
        self._rewrite: _Rewrite | None = None

    @property
    def is_rewriting(self) -> bool:
        return self._rewrite is not None

    def needs_rewrite(self) -> bool:
        done = self.progress
        age_ms = self._store.clock.now() - done.rewritten_ms
        has_grown = done.added >= max(done.kept / 2, _FEWEST_THINGS) or done.added_bytes >= max(
            done.kept_bytes, _FEWEST_BYTES
        )
        return not done.is_complete or age_ms >= (_SHORTEST_GAP_MS if has_grown else _LONGEST_GAP_MS)

    async def write_changes(self) -> None:
        """Write frames until one is whole."""
        journal = self._store.journal
        while (reading := await journal.read(self._shard, self.progress.position)) != "nothing":
            if reading == "stale":
                raise Replaced
            done, lines = self.progress, as_lines(entries_of(self._shard, reading))
            shards = self._store.shards.count
            frame = Frame(
                reading.position, done.confirmed, done.start, bool(done.is_complete), reading.is_whole, shards
            )
            earlier_end, self.end_offset = self.end_offset, await self._topic.append(self._shard, frame, lines)
            if self.end_offset <= earlier_end:
                await journal.start_afresh(self._shard)
                raise Replaced
            self.progress = done._replace(
                position=reading.position,
                confirmed=reading.position,
                added=done.added + count_things(reading),
                added_bytes=done.added_bytes + len(lines),
            )
            metrics.JOURNAL_BYTES.inc(len(lines))
            if not await journal.confirm(self._shard, reading, self.progress):
                raise Replaced
            if reading.is_whole:
                return

    async def advance_rewrite(self) -> None:
        """Make one step of a rewrite, which starts if none is under way."""
        if self._rewrite is None:
            self._rewrite = _Rewrite(self.progress.position + 1, self.end_offset, self.progress, list(WALKS))
        rewrite = self._rewrite
        rewrite.cursor = await self._store.journal.note_some(self._shard, rewrite.walks[0], rewrite.cursor)
        await self.write_changes()
        if rewrite.cursor == b"0":
            del rewrite.walks[0]
        if not rewrite.walks:
            await self._end_rewrite(rewrite)

    async def _end_rewrite(self, rewrite: _Rewrite) -> None:
        self._rewrite, self.progress = (
            None,
            self.progress._replace(
                start=rewrite.start,
                is_complete=1,
                rewritten_ms=int(self._store.clock.now()),
                kept=self.progress.added - rewrite.before.added,
                kept_bytes=self.progress.added_bytes - rewrite.before.added_bytes,
                added=0,
                added_bytes=0,
            ),
        )
        # A frame must name the new start before the old frames go.
        await self._store.journal.probe(self._shard)
        await self.write_changes()
        if rewrite.offset:
            await asyncio.to_thread(self._topic.delete_before, {self._shard: rewrite.offset})
