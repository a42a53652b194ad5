"""Dividing the shards among the copies of a service.

Each copy announces itself, sorts the living copies by id, and wants every shard whose number falls to it. It takes a
shard only when the last owner has given it up or let its lease run out. Ownership only spreads the work: every script
is safe to run twice. A dispatcher that has lost a shard is fenced off by dispatch.lua.

Renewing the leases also tells which shards have work coming. That covers any hint that was lost, so nothing else has
to poll an idle shard.
"""

from collections.abc import Callable
from contextlib import suppress

from prometheus_client import Gauge

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import new_member_id
from tickwheel.internal.store.journal.gate import BehindJournal

LEASE_MS = 3000
_PASS_SECONDS = 0.75
_HURRIED_SECONDS = 0.2

SHARDS_OWNED = Gauge("tickwheel_shards_owned", "Shards that this process owns.", ["role"])


class Ownership:
    def __init__(self, store: Store, role: str, on_gain: Callable[[int], None], on_work: Callable[[int], None]) -> None:
        self.id = new_member_id()
        self.shards: set[int] = set()
        self.unrelayed_events: dict[int, int] = {}
        self.journalled: set[int] = set()
        self._store = store
        self._role = role
        self._on_gain = on_gain
        self._on_work = on_work
        self._wanted: set[int] = set()

    async def run_once(self) -> float:
        members = self._store.members
        try:
            alive = sorted(await members.announce(self._role, self.id, {}, LEASE_MS, list=True))
            self._wanted = set(self._store.shards.all[alive.index(self.id) :: len(alive)])
        except Unavailable as error:
            # The service keeps its share and stays ready, since it can still serve a Cluster's other primaries.
            if not self._store.shards.is_cluster or not self._wanted or isinstance(error, BehindJournal):
                raise
        finally:
            # Leases are renewed even if the list of members cannot be reached, because in a Cluster the other shards
            # may still answer.
            await self._hold_wanted()
        return on_beat(_PASS_SECONDS) if self.shards == self._wanted else _HURRIED_SECONDS

    async def leave(self) -> None:
        """Hand the shards on at once, rather than when their leases run out."""
        with suppress(TickwheelError):
            await self._store.members.withdraw(self._role, self.id)
            await self._store.members.own(self._role, self.shards, self.id, 0)

    async def _hold_wanted(self) -> None:
        members, surplus = self._store.members, self.shards - self._wanted
        self.shards -= surplus
        await members.own(self._role, surplus, self.id, 0)
        leases = await members.own(self._role, self._wanted, self.id, LEASE_MS)
        held = {shard for shard, lease in leases.items() if lease.owner == self.id}
        gained, self.shards = held - self.shards, held
        self.unrelayed_events = {shard: leases[shard].unrelayed_events for shard in held}
        self.journalled = {shard for shard in held if leases[shard].is_journalled}
        SHARDS_OWNED.labels(self._role).set(len(held))
        for shard in held:
            if shard in gained:
                self._on_gain(shard)
            elif leases[shard].has_work:
                self._on_work(shard)
