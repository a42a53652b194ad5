"""Work that many may ask for at once, and that is then done once."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from tickwheel.internal.tasks import cancel_all


class SharedTask:
    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._work = work
        self._task: asyncio.Task[None] | None = None

    def start(self) -> asyncio.Task[None]:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work(), name="watching redis")
        return self._task

    async def join(self) -> None:
        """Wait for the work. If it is cancelled, that does not cancel the caller."""
        await asyncio.wait([task := self.start()])
        if not task.cancelled():
            task.result()

    async def cancel(self) -> None:
        if self._task is not None:
            await cancel_all([self._task])
