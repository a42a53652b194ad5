"""Who holds each key and who waits for it."""

import struct
from typing import NamedTuple

from tickwheel.internal.store.ids import shard_for
from tickwheel.internal.store.redis.shards import Shards

_HOLDER = struct.Struct("<36sHd")


class KeyState(NamedTuple):
    # This maps each holder's job id to when it took the key.
    holders: dict[str, int]
    waiters: list[str]
    waiter_count: int


class JobKeys:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def held(self, tenant: str) -> list[str]:
        """Return the names of all held keys, sorted. Redis keeps them in no order, so a part would not be the first."""
        found = set()
        for shard, (cursor, names) in enumerate(
            await self._shards.sweep_all("queries/held_keys", tenant=tenant, cursor="0")
        ):
            found.update(names)
            while cursor != b"0":
                cursor, names = await self._shards.run("queries/held_keys", shard, tenant=tenant, cursor=cursor)
                found.update(names)
        return sorted(map(bytes.decode, found))

    async def read(self, tenant: str, key: str, waiters: int = 100) -> KeyState:
        shard = shard_for(tenant, key, self._shards.count)
        [(packed, ids, count)] = await self._shards.run(
            "queries/read_keys", shard, tenant=tenant, keys=[key], waiters=waiters
        )
        holders = {id.decode(): int(since) for id, _, since in _HOLDER.iter_unpack(packed)}
        return KeyState(holders, [id.decode() for id in ids], count)
