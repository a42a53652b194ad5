"""Carrying messages from the shard that stored them to the shards that they are for. Several may carry at once."""

import asyncio
import math
from collections.abc import Collection
from typing import NamedTuple

from tickwheel.errors import TickwheelError
from tickwheel.internal.store.redis.shards import Shards


class Carried(NamedTuple):
    has_more: bool
    has_starters: bool
    # This is why some shard did not take its messages, which stay where they are.
    failure: TickwheelError | None


class Courier:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def find_work(self, shards: Collection[int], or_starters: bool = True) -> list[int]:
        replies = await self._shards.sweep("workflows/find_messages", shards, or_starters=or_starters)
        return [shard for shard, has_work in replies.items() if has_work]

    async def carry_all(self, most_passes: float = math.inf) -> None:
        """Carry messages until no shard has any."""
        while most_passes > 0 and (shards := await self.find_work(self._shards.all, or_starters=False)):
            most_passes -= 1
            for shard in shards:
                if failure := (await self.carry(shard, rounds=5)).failure:
                    raise failure

    async def carry(self, shard: int, rounds: int) -> Carried:
        """Deliver a shard's messages, up to a few thousand in each round."""
        confirmed: list[tuple[int, list[bytes]]] = []
        away = {target: True for target in self._shards.all if not self._shards.takes_writes(target)}
        failure = None
        for rounds_left in reversed(range(rounds + 1)):
            found, has_own, has_starters = await self._shards.run_durably(
                "workflows/take_messages", shard, shard=shard, confirmed=confirmed, skip=away
            )
            if not (found or has_own) or not rounds_left:
                break
            calls = [self._deliver(shard, target, batches) for target, batches in found]
            confirmed = []
            for (target, batches), error in zip(found, await asyncio.gather(*calls), strict=True):
                if error:
                    away[target], failure = True, error
                else:
                    confirmed.append((target, [id for id, _ in batches]))
        return Carried(bool(found or has_own), has_starters, failure)

    async def _deliver(self, source: int, target: int, batches: list[list[bytes]]) -> TickwheelError | None:
        try:
            await self._shards.run_durably("workflows/deliver", target, shard=target, source=source, batches=batches)
        except TickwheelError as error:
            return error
        return None
