"""A short memory for what every request would otherwise read from Redis."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")
_MOST_ENTRIES = 10_000


class Recent(Generic[Value]):
    """Loads each key at most once in `seconds`, however many ask at once. A failure is not remembered."""

    def __init__(self, load: Callable[[str], Awaitable[Value]], seconds: float) -> None:
        self._load = load
        self._seconds = seconds
        self._entries: dict[str, tuple[float, asyncio.Future[Value]]] = {}

    async def get(self, key: str) -> Value:
        entry = self._entries.get(key)
        if entry is None or (entry[1].done() and (entry[0] < time.monotonic() or entry[1].exception())):
            if len(self._entries) >= _MOST_ENTRIES:
                self._entries.clear()
            entry = self._entries[key] = time.monotonic() + self._seconds, asyncio.ensure_future(self._load(key))
        return entry[1].result() if entry[1].done() else await asyncio.shield(entry[1])

    def forget(self, key: str | None = None) -> None:
        if key is None:
            self._entries.clear()
        else:
            self._entries.pop(key, None)
