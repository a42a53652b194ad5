"""Sharing the event loop during a long stretch of work."""

import asyncio
from time import monotonic

_TURN_SECONDS = 0.005


class Pace:
    """Tells a long task when to yield to the event loop.

    It goes by time, because one item may cost a hundred times another. `is_due` is separate from `rest`, so that the
    check costs no await.
    """

    def __init__(self) -> None:
        self._turn_ends = monotonic() + _TURN_SECONDS

    def is_due(self) -> bool:
        return monotonic() >= self._turn_ends

    async def rest(self) -> None:
        await asyncio.sleep(0)
        self._turn_ends = monotonic() + _TURN_SECONDS
