"""Asking the sentinels which server is the primary, and whether a replica could take its place."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from redis.asyncio import Redis
from redis.asyncio.sentinel import MasterNotFoundError

from tickwheel.internal.store.redis.connection import REDIS_ERRORS
from tickwheel.internal.store.redis.replicas import Opinion
from tickwheel.internal.store.redis.routes import Layout

_MOST_SILENCE_MS = 2000
# Sentinel promotes no replica whose link has been down for this many times `down-after-milliseconds`.
_LINK_DOWN_FACTOR = 10

Fields = dict[str, str]


class View(NamedTuple):
    """What one sentinel says."""

    address: str
    primary: Fields
    replicas: list[Fields]
    peers: list[Fields]

    @property
    def down_after_ms(self) -> int:
        return int(self.primary["down-after-milliseconds"])

    @property
    def hears_majority(self) -> bool:
        """A sentinel that is cut off along with the primary also sees the replica as down, and must not be believed."""
        most_ms = min(_MOST_SILENCE_MS, self.down_after_ms / 2)
        heard = sum(peer["flags"] == "sentinel" and int(peer["last-ping-sent"]) < most_ms for peer in self.peers)
        return 2 * (1 + heard) > 1 + len(self.peers)

    @property
    def can_fail_over(self) -> bool:
        return any(
            "s_down" not in replica["flags"]
            # A deposed primary is listed as a replica at once, before it has been heard from or told to follow.
            and replica["runid"]
            and replica["role-reported"] == "slave"
            and int(replica["master-link-down-time"]) <= self.down_after_ms * _LINK_DOWN_FACTOR
            for replica in self.replicas
        )


def judge(views: Sequence[View]) -> tuple[str, Opinion]:
    """Return the primary's address, and the opinion of it. Each failover raises the epoch."""
    address = max(views, key=lambda view: int(view.primary["config-epoch"])).address
    believed = [view for view in views if view.hears_majority]
    backing = [view for view in believed if view.address == address and view.primary["flags"] == "master"]
    return address, Opinion(
        is_primary=2 * len(backing) > len(believed),
        has_replica=any(view.replicas for view in views),
        can_fail_over=any(view.can_fail_over for view in believed),
    )


class Sentinels:
    def __init__(self, sentinels: Sequence[Redis], service: str, shards: int) -> None:
        self._sentinels = list(sentinels)
        self._service = service
        self._shards = shards

    async def read_layout(self, reconnect: bool) -> Layout:
        answers = await asyncio.gather(*map(self._ask, self._sentinels))
        if not (views := [answer for answer in answers if isinstance(answer, View)]):
            raise MasterNotFoundError(", ".join(type(answer).__name__ for answer in answers))
        address, opinion = judge(views)
        return Layout([address] * self._shards, {address: opinion})

    async def close(self) -> None:
        for sentinel in self._sentinels:
            await sentinel.aclose()

    async def _ask(self, sentinel: Redis) -> View | Exception:
        pipeline: Any = sentinel.pipeline(transaction=False)
        for question in ("GET-MASTER-ADDR-BY-NAME", "MASTER", "SLAVES", "SENTINELS"):
            pipeline.execute_command("SENTINEL", question, self._service)
        try:
            (host, port), primary, replicas, peers = await pipeline.execute()
        except REDIS_ERRORS as error:
            return error
        address = f"{host.decode()}:{port.decode()}"
        return View(address, _fields(primary), [*map(_fields, replicas)], [*map(_fields, peers)])


def _fields(flat: list[bytes]) -> Fields:
    return {name.decode(): value.decode() for name, value in zip(flat[::2], flat[1::2], strict=True)}
