"""Freeing what ended jobs leave in reference cycles.

Python collects cycles after so many objects, however large they are, and services set that count high to keep jobs
punctual. An exception is often in a cycle with the frames that it passed, so a few failures can hold gigabytes. Here
the size of the process decides instead, and jobs that leave nothing behind cause no collection.
"""

import asyncio
import ctypes
import gc
import time

import psutil

_CHECK_SECONDS = 0.02
_FOLLOW_UP_SECONDS = 1.0
_LEAST_GROWTH_BYTES = 32 * 1024 * 1024
# Collections take no more than this share of the time, however large the app's heap is.
_MOST_TIME_SHARE = 0.2
# glibc keeps freed memory until it is asked, and the next collection would then come ever later.
_give_back_to_system = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)


class MemoryWatch:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._process = psutil.Process()
        self._settled_bytes = self._process.memory_info().rss
        self._pause_seconds = _CHECK_SECONDS
        self._is_due = False
        self._follow_up: asyncio.TimerHandle | None = None

    def check_soon(self) -> None:
        """Call it when attempts have ended."""
        if not self._is_due:
            self._is_due = True
            self._loop.call_later(self._pause_seconds, self._check)

    def _check(self) -> None:
        self._is_due, self._pause_seconds = False, _CHECK_SECONDS
        size = self._process.memory_info().rss
        self._settled_bytes = min(self._settled_bytes, size)
        if size - self._settled_bytes > max(_LEAST_GROWTH_BYTES, self._settled_bytes / 4):
            self._collect()
            # The jobs that were running just now are counted in the new size, and may yet leave as much behind.
            if self._follow_up is not None:
                self._follow_up.cancel()
            self._follow_up = self._loop.call_later(_FOLLOW_UP_SECONDS + self._pause_seconds, self._collect)

    def _collect(self) -> None:
        began = time.monotonic()
        gc.collect()
        _give_back_to_system(0)
        self._settled_bytes = self._process.memory_info().rss
        self._pause_seconds = max(_CHECK_SECONDS, (time.monotonic() - began) / _MOST_TIME_SHARE)
