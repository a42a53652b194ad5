"""Who is alive, and who owns which shard."""

import os
import socket
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from tickwheel import __version__
from tickwheel.internal.store.redis.shards import Shards

ROLES = ("planner", "dispatcher", "executor")
# Each member says which format it can read. One that does not say is of a release that knows only format 1.
NEWEST_FORMAT = 2
# A service that fell silent without withdrawing counts as lost for this long, unless it comes back.
LOST_MS = 15 * 60_000


class ShardLease(NamedTuple):
    owner: str | None
    unrelayed_events: int
    has_work: bool
    is_journalled: bool


def new_member_id() -> str:
    return f"{socket.gethostname().partition('.')[0][:40]}-{os.getpid()}-{os.urandom(2).hex()}"


def workers_of(tenant: str) -> str:
    """Return the group of a tenant's HTTP workers. The other groups are planner, dispatcher and executor."""
    return f"worker:{tenant}"


class Members:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def announce(
        self, group: str, id: str, info: dict[str, Any], keep_ms: int, *, list: bool = False
    ) -> dict[str, dict[str, Any]]:
        """Count as alive for `keep_ms` more. With `list`, return the group's members."""
        clock = self._shards.clock
        stamped = {
            "hostname": socket.gethostname(),
            "version": __version__,
            "format": NEWEST_FORMAT,
            "clock_skew_ms": clock.skew_ms(),
            **({"journal": True} if self._shards.settings.journal else {}),
            **info,
            "seen_ms": int(clock.now()),
        }
        return await self._run(group=group, id=id, info=orjson.dumps(stamped), keep_ms=keep_ms, list=list)

    async def withdraw(self, group: str, id: str) -> None:
        await self._run(group=group, id=id)

    async def alive(self, group: str) -> dict[str, dict[str, Any]]:
        return await self._run(group=group, list=True)

    async def lost(self, role: str) -> dict[str, dict[str, Any]]:
        """Return what each lost service last said about itself."""
        found = await self._run(group=role, list_lost=True)
        return {id: info for id, info in found.items() if info["seen_ms"] > self._shards.clock.now() - LOST_MS}

    async def find(self, group: str, id: str) -> dict[str, Any] | None:
        return (await self._run(group=group, find=id)).get(id)

    async def serving(self, tenant: str) -> dict[str, dict[str, Any]]:
        """Return the executors and HTTP workers of a tenant. Each has `queues`."""
        executors = await self.alive("executor")
        ours = {id: info for id, info in executors.items() if {tenant, "*"} & set(info["tenants"])}
        return ours | await self.alive(workers_of(tenant))

    async def own(
        self, role: str, shards: Iterable[int], id: str | None, lease_ms: int | None
    ) -> dict[int, ShardLease]:
        """Acquire or renew shards for `lease_ms`. With 0 they are released, and with None they are only read."""
        replies = await self._shards.sweep("cluster/own_shard", shards, role=role, id=id, lease_ms=lease_ms)
        return {
            shard: ShardLease(owner.decode() if owner else None, *rest) for shard, (owner, *rest) in replies.items()
        }

    async def _run(self, **args: Any) -> dict[str, dict[str, Any]]:
        lost_ms = LOST_MS if args["group"] in ROLES else None
        flat = await self._shards.run("cluster/members", 0, lost_ms=lost_ms, **args)
        return {id.decode(): orjson.loads(info) for id, info in zip(flat[::2], flat[1::2], strict=True)}
