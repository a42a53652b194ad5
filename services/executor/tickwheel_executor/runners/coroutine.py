"""Running `async def` handlers, each in a task of its own."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from tickwheel.handler import Handler, Hook
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import report_failure

# How long a cancelled handler has to clean up.
_CANCEL_AGAIN_SECONDS = 5


class CoroutineRunner:
    uses_thread = False

    def __init__(self, handler: Handler, arounds: Sequence[Hook], state: Any) -> None:
        self._handler = handler
        self._arounds = arounds
        self._state = state

    def start(self, attempt: Attempt) -> None:
        loop = attempt.grant.loop
        # The cancellation queues behind the task's first step; one that came before it would leave no report.
        # This also keeps the task alive, to which the loop has only a weak reference.
        attempt.on_stop = partial(_cancel_soon, loop.create_task(self._run(attempt)))

    async def _run(self, attempt: Attempt) -> None:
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


def _cancel_soon(task: asyncio.Task[None]) -> None:
    task.get_loop().call_soon_threadsafe(_cancel_until_done, task)


def _cancel_until_done(task: asyncio.Task[None]) -> None:
    """Libraries do swallow cancellations, and a handler that ran on would cost its executor a restart."""
    if task.cancel():
        task.get_loop().call_later(_CANCEL_AGAIN_SECONDS, _cancel_until_done, task)
