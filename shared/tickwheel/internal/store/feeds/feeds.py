"""Asking to hear of changes, and emptying the feeds that hold them. lua_lib/listeners.lua fills the feeds."""

from collections.abc import AsyncIterator, Collection, Iterable
from typing import Any, Literal, NamedTuple

from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.redis.shards import Shards

Feed = Literal["live", "webhooks"]

RESET_MESSAGE = "events may have been missed; read afresh what you depend on"
_READ_BYTES = 128 * 1024


class Entry(NamedTuple):
    id: str
    tenant: str
    # `changes.unpack_changes` reads this.
    batch: bytes


class Feeds:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def listen(self, tenants: Collection[str], for_ms: int, followed: Collection[str] = ()) -> None:
        """Have the tenants' changes put in the live feed, on every shard that can be reached.

        `followed` are those whose streams count on that already. A shard that was not doing so sends them `reset`.
        """
        args = {"tenants": list(tenants), "followed": list(followed), "for_ms": for_ms, "message": RESET_MESSAGE}
        await self._shards.sweep("feeds/listen", self._shards.all, **args)

    async def await_ending(self, id: str, for_ms: int) -> bool:
        """Have the id of a job or workflow published on the channel `ended`. Returns False if it has ended already."""
        return bool(await self._shards.run("feeds/await_ending", shard_of(id), id=id, for_ms=for_ms))

    async def announce(self, tenant: str, name: str, **data: Any) -> None:
        await self._shards.run_durably("feeds/announce", 0, tenant=tenant, name=name, data=data)

    async def survey(self, shards: Iterable[int]) -> list[tuple[int, str]]:
        """Return each shard and feed that holds anything. Shards that nobody listens to stop noting changes."""
        replies = await self._shards.sweep("feeds/survey", shards)
        return [(shard, feed.decode()) for shard, filled in replies.items() for feed in filled]

    async def drain(self, shard: int, feed: Feed) -> AsyncIterator[list[Entry]]:
        """Yield entries until there are none. Each list is removed only when the next is asked for.

        Replicas must have them first, or a listener could be told what a failover undoes.
        """
        done: list[str] = []
        while rows := await self._shards.run_durably("feeds/take", shard, feed=feed, done=done, bytes=_READ_BYTES):
            entries = [Entry(id.decode(), tenant.decode(), batch) for id, tenant, batch in rows]
            yield entries
            done = [entry.id for entry in entries]
