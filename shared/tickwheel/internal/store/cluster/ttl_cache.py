"""A short-lived cache for what every request would otherwise read from Redis."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, TypeVar

Value = TypeVar("Value")
_MOST_ENTRIES = 10_000


class TtlCache(Generic[Value]):
    """Loads each key at most once in `seconds`, however many ask at once. A failure is not remembered."""

    def __init__(self, load: Callable[[str], Awaitable[Value]], seconds: float) -> None:
        self._load = load
        self._seconds = seconds
        self._entries: dict[str, tuple[float, asyncio.Future[Value]]] = {}

    async def get(self, key: str) -> Value:
        entry = self._entries.get(key)
        if entry is None or entry[0] < time.monotonic():
            if len(self._entries) >= _MOST_ENTRIES:
                self._entries.clear()
            entry = self._entries[key] = time.monotonic() + self._seconds, asyncio.ensure_future(self._load(key))
            entry[1].add_done_callback(partial(self._drop_if_failed, key))
        return entry[1].result() if entry[1].done() else await asyncio.shield(entry[1])

    def forget(self, key: str | None = None) -> None:
        if key is None:
            self._entries.clear()
        else:
            self._entries.pop(key, None)

    def _drop_if_failed(self, key: str, load: asyncio.Future[Value]) -> None:
        # A failure is dropped at once, because its traceback holds the callers' frames, and so their whole requests.
        if (load.cancelled() or load.exception()) and (entry := self._entries.get(key)) and entry[1] is load:
            del self._entries[key]
