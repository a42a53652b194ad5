"""Remembering how many of this process's writes each shard has acknowledged, so that a loss of them shows.

Each process takes one of a shard's many counters at random. With one counter for all, the writes of others would hide a
loss from a process that looks late. Two processes that share a counter can miss a loss, but never invent one.
"""

import secrets
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, NamedTuple

from tickwheel.internal.store.redis.scripts import load_script

PLACES = 1024


class Acknowledged(NamedTuple):
    """A counter as it stood at `at_ms`. Each restore starts the counters again, under a later `restored_at`."""

    restored_at: int = 0
    writes: int = 0
    at_ms: int = 0


class WriteCounters:
    def __init__(self, shards: int) -> None:
        self.place = secrets.randbelow(PLACES)
        self.known = [Acknowledged()] * shards
        # This has each shard that has lost a write, with that write, until the loss has been reported.
        self.lost: dict[int, Acknowledged] = {}
        self.losses = [0] * shards

    async def count(
        self, script: str, shard: int, args: dict[str, Any], run: Callable[[], Awaitable[tuple[Any, int]]]
    ) -> Any:
        """Return the value of `run`, which must send `args` and return only once the write is acknowledged."""
        if not is_counted(script):
            return (await run())[0]
        # A reply is compared with what was known when its call was sent, so the order of replies does not matter.
        known, losses = self.known[shard], self.losses[shard]
        args["write_counter"] = self.place, known.restored_at, known.writes
        (restored_at, writes, value), at_ms = await run()
        if losses == self.losses[shard]:
            found = Acknowledged(restored_at, writes, at_ms)
            if found[:2] <= known[:2]:
                self.note_loss(shard, found)
            elif found > self.known[shard]:
                self.known[shard] = found
        return value

    def note_loss(self, shard: int, found: Acknowledged) -> None:
        """Go on from what the shard has. The replies of calls that are under way will be passed over."""
        self.lost[shard], self.known[shard] = self.known[shard], found
        self.losses[shard] += 1


@cache
def is_counted(script: str) -> bool:
    return not script.startswith("format/") and "no-writes" not in load_script(script).source.partition("\n")[0]
