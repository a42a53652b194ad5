"""A shard's side of the journal: its state, and the changes that Kafka has yet to get."""

import logging
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from tickwheel.internal.store.backup.conversions import TABLES
from tickwheel.internal.store.redis.shards import Shards

log = logging.getLogger(__name__)

State = Literal["on", "off", "behind"]
# A change is normally in Kafka within half a second.
STALLED_MS = 3000
WALKS = ("rest", "schedules", "jobs", "keys")


class Progress(NamedTuple):
    """The numbers in the journal's hash, which README.md explains."""

    position: int = 0
    confirmed: int = 0
    start: int = 0
    is_complete: int = 0
    rewritten_ms: int = 0
    kept: int = 0
    kept_bytes: int = 0
    added: int = 0
    added_bytes: int = 0
    noticed_ms: int = 0
    is_cleared: int = 0


class Status(NamedTuple):
    state: State
    # This is how long the oldest change has waited for Kafka, or None if none waits.
    waited_ms: int | None
    progress: Progress

    @property
    def is_stalled(self) -> bool:
        return self.state == "on" and (self.waited_ms or 0) > STALLED_MS


class Reading(NamedTuple):
    position: int
    last_entry: bytes
    # This is true if no change is left unread, so that the journal is then a copy of the shard at one instant.
    is_whole: bool
    # Each has a kind, a name, and what lua_lib/journal_copies.lua read.
    copies: list[list[Any]]
    gone_ids: list[bytes]
    # Each has a schedule's id, a nominal time and an outcome.
    runs: list[list[Any]]
    plain_ids: list[bytes]
    plain_states: list[bytes]
    plain_bodies: list[bytes]


class Journal:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def statuses(self, shards: Iterable[int] | None = None) -> dict[int, Status]:
        """Return the status of each of these shards that can be reached, or of all."""
        asked = self._shards.all if shards is None else shards
        replies = await self._shards.sweep("journal/status", asked, even_if_behind=True)
        return {shard: _status(*reply) for shard, reply in replies.items()}

    async def compare(self, shard: int, last_position: int, *, turn_on: bool = False) -> State:
        """Mark a shard as behind if it lacks the journal's last position. Returns its state."""
        args = {"last": last_position, "turn_on": turn_on, "even_if_behind": True}
        state: State = (await self._shards.run_durably("journal/compare", shard, **args)).decode()
        return state

    async def turn_off(self, shard: int) -> None:
        await self._shards.run_durably("journal/turn_off", shard, even_if_behind=True)

    async def start_afresh(self, shard: int) -> None:
        log.error("Kafka has lost records of shard %d's journal, which will be written afresh", shard)
        await self._shards.run_durably("journal/start_afresh", shard)

    async def read(self, shard: int, position: int) -> Reading | Literal["stale", "nothing"]:
        # The journal must not get ahead of a replica, or a failover would leave the shard behind it.
        reply = await self._shards.run_durably("journal/read", shard, position=position)
        return ("stale" if reply == b"stale" else "nothing") if isinstance(reply, bytes) else Reading(*reply)

    async def confirm(self, shard: int, reading: Reading, progress: Progress) -> bool:
        """Record that Kafka has a reading. Returns False if another writer has taken over."""
        is_done: bool = await self._shards.run(
            "journal/confirm",
            shard,
            position=reading.position,
            last_entry=reading.last_entry,
            is_whole=reading.is_whole,
            progress=[part for field in progress._asdict().items() if field[0] not in _OF_A_REBUILD for part in field],
        )
        return is_done

    async def note_some(self, shard: int, walk: str, cursor: bytes) -> bytes:
        """Make one step of one of a rewrite's WALKS, whose cursor is b"0" at its start and at its end."""
        next_cursor: bytes = await self._shards.run(
            "journal/note_some", shard, walk=walk, cursor=cursor, tables=list(TABLES.values())
        )
        return next_cursor

    async def probe(self, shard: int) -> None:
        await self._shards.run("journal/probe", shard)


_OF_A_REBUILD = ("noticed_ms", "is_cleared")


def _status(state: bytes, waited_ms: int | Literal[False], flat: list[bytes]) -> Status:
    fields = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
    progress = Progress(*(int(fields.get(name, 0)) for name in Progress._fields))
    name: Any = state.decode()
    return Status(name, None if waited_ms is False else waited_ms, progress)
