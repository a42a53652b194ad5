"""Sharing the event loop during a long stretch of work."""

import asyncio
from time import monotonic

_TURN_SECONDS = 0.005


class Pace:
    """Goes by time, since one item may cost a hundred times another. Asking is apart from resting, to stay cheap."""

    def __init__(self) -> None:
        self._turn_ends = monotonic() + _TURN_SECONDS

    def is_due(self) -> bool:
        return monotonic() >= self._turn_ends

    async def rest(self) -> None:
        await asyncio.sleep(0)
        self._turn_ends = monotonic() + _TURN_SECONDS
