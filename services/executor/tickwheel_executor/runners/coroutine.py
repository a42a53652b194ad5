"""Running `async def` handlers, each in a task of its own."""

import asyncio
from collections.abc import Sequence
from typing import Any

from tickwheel.handler import Handler, Hook
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import report_failure


class CoroutineRunner:
    uses_thread = False

    def __init__(self, handler: Handler, arounds: Sequence[Hook], state: Any) -> None:
        self._handler = handler
        self._arounds = arounds
        self._state = state

    def start(self, attempt: Attempt) -> None:
        attempt.grant.loop.create_task(self._run(attempt))

    async def _run(self, attempt: Attempt) -> None:
        # Set from within, since a task that is cancelled before its first step would never report.
        # This also keeps the task alive, to which the loop has only a weak reference.
        task, loop = asyncio.current_task(), attempt.grant.loop
        attempt.on_stop = lambda: loop.call_soon_threadsafe(task.cancel)  # type: ignore[assignment, union-attr]
        try:
            result = (
                None
                if attempt.stop_reason
                else await self._handler.call_async(attempt.make_job(self._state), self._arounds)
            )
        except BaseException as error:
            report_failure(attempt, error)
        else:
            attempt.succeed(result)
