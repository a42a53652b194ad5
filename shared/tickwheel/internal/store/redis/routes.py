"""Knowing which primary holds each shard, and following it through failovers."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from redis import exceptions

from tickwheel.errors import SetupError
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.redis.connection import REDIS_ERRORS, address, connect_to
from tickwheel.internal.store.redis.primary import Primary
from tickwheel.internal.store.redis.probe import Probe
from tickwheel.internal.store.redis.replicas import Opinion
from tickwheel.internal.store.redis.shared_task import SharedTask

# A layout is good for the first of these while all is well, and otherwise for the second.
_CALM_SECONDS = 5.0
_FRESH_SECONDS = 0.25


class Layout(NamedTuple):
    # This has the primary of each shard, or None for a shard that no server holds.
    addresses: Sequence[str | None]
    opinions: Mapping[str, Opinion]


class Directory(Protocol):
    """Those who know the layout: the sentinels, or the nodes of a Cluster."""

    async def read_layout(self, reconnect: bool) -> Layout: ...

    async def close(self) -> None: ...


class Routes:
    """Without a `directory`, every shard is at the URL's one address."""

    def __init__(self, settings: Settings, prefixes: Sequence[str], directory: Directory | None, is_cluster: bool):
        self.primaries: dict[str, Primary] = {}
        self._settings = settings
        self._prefixes = prefixes
        self._directory = directory
        self._is_cluster = is_cluster
        self._of_shard: list[Primary | None] = [None] * len(prefixes)
        self._opinions: Mapping[str, Opinion] = {}
        self._failure: Exception | None = None
        self._read, self._read_at = SharedTask(self._read_layout), -math.inf
        self._closing: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def takes_writes(self, shard: int) -> bool:
        """Return False only if a write to this shard is known to fail."""
        primary = self._of_shard[shard]
        return primary.takes_writes if primary else not self.primaries

    async def primary_of(self, shard: int) -> Primary:
        if (primary := self._of_shard[shard]) is None:
            await self.refresh()
            if (primary := self._of_shard[shard]) is None:
                failure = self._failure or exceptions.ConnectionError(f"no server holds the slot of shard {shard}")
                raise failure.with_traceback(None)
        return primary

    async def refresh(self) -> None:
        if self._is_closed:
            raise exceptions.ConnectionError("the store is closed")
        await self._read.join()

    def redirect(self, shard: int, host: str, port: int) -> None:
        """Follow a MOVED reply, which leaves out a host that is the same as the sender's."""
        addresses = [primary.address if primary else None for primary in self._of_shard]
        addresses[shard] = f"{host or (addresses[shard] or '').rpartition(':')[0]}:{port}"
        self._route(addresses)

    async def close(self) -> None:
        self._is_closed = True
        primaries = list(self.primaries.values())
        self._route([None] * len(self._prefixes))
        await asyncio.gather(*self._closing)
        await self._read.cancel()
        for primary in primaries:
            await primary.redis.aclose()
        if self._directory is not None:
            await self._directory.close()

    async def opinion_of(self, primary: str, fresh: bool) -> Opinion | None:
        if self._directory is None:
            return None
        if time.monotonic() - self._read_at > (_FRESH_SECONDS if fresh else _CALM_SECONDS):
            await self._read.join()
        opinion = self._opinions.get(primary, Opinion(is_primary=False))
        # Nodes that are cut off from most of a Cluster take its whole node timeout to admit it.
        if 2 * sum(each.is_silent for each in self.primaries.values()) > len(self.primaries):
            return opinion._replace(is_primary=False)
        return opinion

    async def _read_layout(self) -> None:
        began, count = time.monotonic(), len(self._prefixes)
        try:
            if self._directory is None:
                layout = Layout([address(self._settings.redis_url)] * count, {})
            else:
                reconnect = all(primary.absence for primary in self.primaries.values())
                layout = await self._directory.read_layout(reconnect)
        except (*REDIS_ERRORS, SetupError) as error:
            self._failure, self._opinions = error, {}
        else:
            self._failure, self._opinions = None, layout.opinions
            if not self._is_closed:
                self._route(layout.addresses)
        self._read_at = began

    def _route(self, addresses: Sequence[str | None]) -> None:
        earlier, self.primaries = self.primaries, {}
        for name, prefix in zip(addresses, self._prefixes, strict=True):
            if name is not None and name not in self.primaries:
                self.primaries[name] = primary = earlier.pop(name, None) or self._new_primary(name, prefix)
                primary.probe.prefix = prefix
        self._of_shard = [self.primaries[name] if name else None for name in addresses]
        for primary in earlier.values():
            self._closing.add(closing := asyncio.create_task(primary.close()))
            closing.add_done_callback(self._closing.discard)

    def _new_primary(self, name: str, prefix: str) -> Primary:
        url, server = self._settings.redis_url, name if self._directory else None
        probe = Probe(connect_to(url, server), prefix, self._is_cluster)
        return Primary(name, connect_to(url, server), probe, self._settings.redis_wait_replicas, self.opinion_of)
