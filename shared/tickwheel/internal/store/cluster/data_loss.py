"""The notice that Redis has lost writes, which stands until an operator clears it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.store.cluster.tables import Action, Row, Table
from tickwheel.internal.store.redis.shards import Shards


class Notice(NamedTuple):
    shards: list[int]
    noticed_ms: int


class DataLoss:
    """Its one row has `noticed`, the latest time for each shard, and `standing`, the shards not cleared since."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._table = Table(shards, "data-loss")

    async def notice(self) -> Notice | None:
        row = await self._table.get("notice")
        return Notice(row["standing"], max(row["noticed"].values())) if row and row["standing"] else None

    async def record(self, written_ms: Mapping[int, int], actor: str) -> None:
        """Record that each shard has lost a write of that time. A loss that was noticed before changes nothing."""

        def change(row: Row | None) -> Row:
            row, now = row or {"noticed": {}, "standing": []}, int(self._shards.clock.now())
            new = {shard: at for shard, at in written_ms.items() if at >= row["noticed"].get(str(shard), 0)}
            # The primary that acknowledged the write may have had a clock that is ahead of this one's.
            noticed = {str(shard): max(now, at + 1) for shard, at in new.items()}
            return {"noticed": row["noticed"] | noticed, "standing": sorted({*row["standing"], *new})}

        reason = f"Redis has lost writes that it acknowledged (shards: {', '.join(map(str, sorted(written_ms)))})"
        await self._table.update("notice", change, _event("data_loss", actor, reason=reason))

    async def record_rebuild(self, shards: Collection[int]) -> None:
        """Record that shards have been rebuilt, which answers any loss that they have had until now."""

        def change(row: Row | None) -> Row:
            row, now = row or {"noticed": {}, "standing": []}, int(self._shards.clock.now())
            standing = [shard for shard in row["standing"] if shard not in shards]
            return {"noticed": row["noticed"] | {str(shard): now for shard in shards}, "standing": standing}

        reason = f"Redis lost data, and was rebuilt from the journal (shards: {', '.join(map(str, sorted(shards)))})"
        await self._table.update("notice", change, _event("data_loss", "rebuild", reason=reason))

    async def clear(self, actor: str) -> None:
        await self._table.update(
            "notice", lambda row: row and row | {"standing": []}, _event("data_loss_cleared", actor)
        )


def _event(name: str, actor: str, **details: str) -> Action:
    return Action(name, {"tenant": DEFAULT_TENANT, "actor": actor, **details})
