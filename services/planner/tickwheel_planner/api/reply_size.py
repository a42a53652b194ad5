"""Keeping a list of jobs or schedules within a number of bytes."""

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.queries.sizes import Measured, read_sizes
from tickwheel.internal.store.redis.shards import Shards
from tickwheel_planner.api.in_flight import Share

_SHORT_PAGE_BYTES = 4 * 1024 * 1024
# A reply that may not be cut short has room for this many of the largest payloads, and so for a full page of them.
_PAYLOADS_IN_A_WHOLE_REPLY = 128


class ReplySize:
    def __init__(self, shards: Shards, share: Share, of: Measured, may_be_short: bool) -> None:
        self._shards = shards
        self._share = share
        self._of: Measured = of
        self._may_be_short = may_be_short
        whole = max(_SHORT_PAGE_BYTES, _PAYLOADS_IN_A_WHOLE_REPLY * shards.settings.max_payload_bytes)
        self._most = _SHORT_PAGE_BYTES if may_be_short else whole
        self._size = self._rows = 0

    async def admit(self, ids: list[str], needed: int) -> list[str]:
        """Return as many of the first ids as fit, once there is room for them in memory. The first row always fits.

        Unless the reply may be short, it is an error if fewer than `needed` do.
        """
        sizes, fitting = await read_sizes(self._shards, self._of, ids), []
        for id in ids:
            if self._size and self._size + sizes.get(id, 0) > self._most:
                break
            self._size += sizes.get(id, 0)
            fitting.append(id)
        self._rows += len(fitting)
        if len(fitting) < min(needed, len(ids)) and not self._may_be_short:
            raise InvalidInput(
                f"these {self._of} are together larger than {self._most:,} bytes; ask for at most {self._rows}, or on "
                "a list with a cursor send the header X-Follows-Cursor: true and pass each X-Next-Cursor as cursor",
                code="REPLY_TOO_LARGE",
            )
        await self._share.grow_to(self._size)
        return fitting
