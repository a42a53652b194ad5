"""Who holds each key and who waits for it."""

import struct
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tickwheel.internal.store.ids import shard_for
from tickwheel.internal.store.redis.shards import Shards

_HOLDER = struct.Struct("<36sHd")
_KEYS_AT_ONCE = 500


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

    async def read(self, tenant: str, key: str, waiters: int = 100, skip: int = 0) -> KeyState:
        [state] = await self._read(shard_for(tenant, key, self._shards.count), tenant, [key], waiters, skip)
        return state

    async def read_without_waiters(self, tenant: str, keys: Iterable[str]) -> dict[str, KeyState]:
        of_shard = defaultdict(list)
        for key in keys:
            of_shard[shard_for(tenant, key, self._shards.count)].append(key)
        found: dict[str, KeyState] = {}
        for shard, names in of_shard.items():
            for first in range(0, len(names), _KEYS_AT_ONCE):
                batch = names[first : first + _KEYS_AT_ONCE]
                found.update(zip(batch, await self._read(shard, tenant, batch, 0, 0), strict=True))
        return found

    async def _read(self, shard: int, tenant: str, keys: list[str], waiters: int, skip: int) -> list[KeyState]:
        rows = await self._shards.run("queries/read_keys", shard, tenant=tenant, keys=keys, waiters=waiters, skip=skip)
        return [
            KeyState(
                {id.decode(): int(since) for id, _, since in _HOLDER.iter_unpack(packed)},
                [id.decode() for id in ids],
                count,
            )
            for packed, ids, count in rows
        ]
