"""Which format the data has, and switching it. ../README.md explains the switch."""

import asyncio
import time
from typing import NamedTuple

from tickwheel.errors import SetupError
from tickwheel.internal.model.temporary import AwaitsFormat
from tickwheel.internal.store.cluster.members import NEWEST_FORMAT, ROLES
from tickwheel.internal.store.cluster.shard_status import read_members
from tickwheel.internal.store.cluster.tables import Row, Table
from tickwheel.internal.store.format.header import Header, read_headers
from tickwheel.internal.store.redis.shards import Shards

_FRESH_SECONDS = 1.0


class FormatStatus(NamedTuple):
    """`version` is 2 only if no shard is known to be in format 1. Each old member is a role and an id."""

    version: int
    old_members: list[str]


def check_format(stored: Row) -> None:
    if stored["version"] > NEWEST_FORMAT:
        raise SetupError(
            f"the data in Redis has format {stored['version']}, and this release reads formats up to {NEWEST_FORMAT}; "
            "upgrade Tickwheel"
        )
    if "restoring" in stored:
        raise SetupError("the data in Redis is half restored; let `tickwheel restore` finish, or run it again")


class StoredFormat:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._table = Table(shards, "format")
        # This has each shard's format when it last answered.
        self._of_shard: dict[int, int] = {}
        # Once any shard has been seen in format 2 there is no way back, even if a failover undoes the decision.
        self._has_begun = False
        self._read_at = -_FRESH_SECONDS

    async def open(self) -> None:
        """Refuse data that this service would misread. An empty Redis is set up in the newest format."""
        count = self._shards.count
        ours = {"version": NEWEST_FORMAT, "shards": count}
        stored = await self._table.update("format", lambda row: row or ours) or ours
        check_format(stored)
        if stored["shards"] != count:
            raise SetupError(
                f"the data in Redis has {stored['shards']} shards, but TICKWHEEL_SHARDS is {count}; "
                f"set it to {stored['shards']}, or change the count with `tickwheel backup` and `tickwheel restore` "
                "(docs/backup.md)"
            )
        if stored["version"] == NEWEST_FORMAT:
            await self.switch()

    async def has_switched(self) -> bool:
        """Return whether every shard is in format 2. Once they all are, this asks nothing of Redis."""
        if not self._is_all_new() and time.monotonic() - self._read_at >= _FRESH_SECONDS:
            await self.read_headers()
        return self._is_all_new()

    async def require(self, feature: str) -> None:
        """Refuse a feature that format 1 cannot hold, until the switch. `feature` is its name, as in "priority"."""
        if await self.has_switched():
            return
        if old := await self.old_members():
            named = ", ".join(old[:10]) + (f" and {len(old) - 10} more" if len(old) > 10 else "")
            raise AwaitsFormat(f"{feature} needs format 2, which waits for these to be upgraded or stopped: {named}")
        raise AwaitsFormat(
            f"{feature} needs format 2, to which the cluster is about to switch; try again in a few seconds"
        )

    async def status(self) -> FormatStatus:
        headers = await self.read_headers()
        return FormatStatus(min(header.format for header in headers.values()), await self.old_members())

    async def old_members(self) -> list[str]:
        members = await read_members(self._shards, ROLES)
        return [f"{role} {id}" for role in ROLES for id, info in sorted(members[role].items()) if "format" not in info]

    async def read_headers(self) -> dict[int, Header]:
        headers = await read_headers(self._shards)
        self._of_shard |= {shard: header.format for shard, header in headers.items()}
        self._has_begun |= NEWEST_FORMAT in self._of_shard.values()
        self._read_at = time.monotonic()
        return headers

    async def is_restoring(self) -> bool:
        return "restoring" in (await self._table.get("format") or {})

    async def mend_row(self) -> bool:
        """Write the format's row again if Redis has lost it. Returns whether the switch has been decided."""
        ours = {"version": NEWEST_FORMAT if self._has_begun else 1, "shards": self._shards.count}
        stored = await self._table.update("format", lambda row: row or ours) or ours
        return self._has_begun or stored["version"] == NEWEST_FORMAT

    async def switch(self, *, unless_old_members: bool = False, is_restore: bool = False) -> bool:
        """Switch each shard that can be reached, and return whether the switch has been decided.

        Shard 0 goes first, because its script decides. The others follow once that write has been acknowledged.
        """
        behind = [shard for shard, header in (await self.read_headers()).items() if header.format < NEWEST_FORMAT]
        if not behind and not is_restore:
            return True
        args = {
            "tenants": list(await Table(self._shards, "tenants").read()),
            "queues": list(await Table(self._shards, "queues").read()),
            "unless_old": ROLES if unless_old_members else None,
            "is_restore": is_restore,
        }

        async def switch_shard(shard: int) -> bool:
            if is_new := await self._shards.run_durably("format/switch", shard, is_first=shard == 0, **args):
                self._of_shard[shard], self._has_begun = NEWEST_FORMAT, True
            return bool(is_new)

        if not await switch_shard(0):
            return False
        await asyncio.gather(*(switch_shard(shard) for shard in (self._shards.all if is_restore else behind) if shard))
        return True

    def _is_all_new(self) -> bool:
        return len(self._of_shard) == self._shards.count and min(self._of_shard.values()) == NEWEST_FORMAT
