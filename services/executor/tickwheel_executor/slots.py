"""How many more jobs this executor can run."""

import asyncio
import time
from collections.abc import Callable

from tickwheel_executor.served_queue import ServedQueue

_REGAIN_SECONDS = 1.0


class Slots:
    """Slots are reserved before a claim, so the executor never leases a job that it cannot start."""

    def __init__(self, concurrency: int, threads: int | None) -> None:
        self.total = concurrency
        self.limits_threads = threads is not None and threads < concurrency
        self.on_free: Callable[[], None] = lambda: None
        self._free = concurrency
        self._free_threads = threads or concurrency
        self._first_in_line: asyncio.Event | None = None
        self._first_needs_threads = False
        self._regaining = asyncio.Lock()

    @property
    def used(self) -> int:
        return self.total - self._free

    @property
    def is_held_for_rescue(self) -> bool:
        return self._first_in_line is not None and self._first_in_line.is_set()

    def free(self, threads: bool) -> int:
        return max(0, min(self._free, self._free_threads) if threads else self._free)

    def reserve(self, queue: ServedQueue, count: int, threads: bool) -> None:
        self._free -= count
        queue.running += count
        if threads:
            self._free_threads -= count

    def release(self, queue: ServedQueue, count: int, threads: bool) -> None:
        self.reserve(queue, -count, threads)
        if self._first_in_line is not None and self.free(self._first_needs_threads):
            self._first_in_line.set()
        self.on_free()

    async def regain(self, queue: ServedQueue, count: int, threads: int) -> bool:
        """Reserve slots that were given back, `threads` of them for threads, ahead of any new claim.

        Returns False, with none reserved, if other jobs do not soon make room.
        """
        deadline = time.monotonic() + _REGAIN_SECONDS
        async with self._regaining:
            self.reserve(queue, count - threads, False)
            self.reserve(queue, threads, True)
            while self._free < 0 or (threads and self._free_threads < 0):
                if time.monotonic() > deadline:
                    self.release(queue, count - threads, False)
                    self.release(queue, threads, True)
                    return False
                await asyncio.sleep(0.01)
            return True

    async def wait_for_any(self, threads: bool, seconds: float) -> int:
        """Return how many slots are free, waiting up to `seconds` for one.

        The caller goes ahead of Kafka's records, which could otherwise keep every slot for ever.
        """
        if not self.free(threads):
            self._first_in_line, self._first_needs_threads = asyncio.Event(), threads
            try:
                async with asyncio.timeout(seconds):
                    await self._first_in_line.wait()
            except TimeoutError:
                pass
            finally:
                self._first_in_line = None
                self.on_free()
        return self.free(threads)
