"""Running `async def` handlers, each in a task of its own."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

from tickwheel.internal.handlers.event_loops import await_from_thread
from tickwheel.internal.handlers.handler import Handler
from tickwheel.internal.handlers.hooks import Hook
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import report_failure
from tickwheel_executor.runners.leftovers import Leftovers, current_attempt

# How long a cancelled handler has to clean up.
_CANCEL_AGAIN_SECONDS = 5


class CoroutineRunner:
    uses_thread = False

    def __init__(self, handler: Handler, arounds: Sequence[Hook], state: Any, leftovers: Leftovers) -> None:
        self._handler = handler
        self._arounds = arounds
        self._state = state
        self._leftovers = leftovers

    def start(self, attempt: Attempt) -> None:
        # The cancellation queues behind the task's first step; one that came before it would leave no report.
        # This also keeps the task alive, to which the loop has only a weak reference.
        attempt.on_stop = partial(_cancel_soon, self._leftovers.create_task(self._run(attempt)))

    async def _run(self, attempt: Attempt) -> None:
        current_attempt.set(attempt)
        result, failure = None, None
        try:
            if not attempt.stop_reason:
                result = await self._handler.call_async(attempt.make_job(self._state), self._arounds)
        except BaseException as error:
            failure = error
        if attempt in self._leftovers:
            await self._leftovers.wait_for(attempt, has_failed=failure is not None)
        attempt.succeed(result) if failure is None else report_failure(attempt, failure)
        # Its traceback holds this frame, and the two would keep each other alive.
        del failure


def await_for_thread(
    attempt: Attempt, leftovers: Leftovers, awaitable: Awaitable[Any], loop: asyncio.AbstractEventLoop
) -> Any:
    """Run what a `def` handler returned as an `async def` handler would be run, while its thread waits."""

    async def run() -> Any:
        current_attempt.set(attempt)
        task, has_failed = asyncio.current_task(), True
        assert task is not None
        attempt.on_stop = partial(_cancel_soon, task)
        if attempt.stopping:
            _cancel_soon(task)
        try:
            result, has_failed = await awaitable, False
            return result
        finally:
            if attempt in leftovers:
                await leftovers.wait_for(attempt, has_failed)

    return await_from_thread(run(), loop)


def _cancel_soon(task: asyncio.Task[None]) -> None:
    task.get_loop().call_soon_threadsafe(_cancel_until_done, task)


def _cancel_until_done(task: asyncio.Task[None]) -> None:
    """Libraries do swallow cancellations, and a handler that ran on would cost its executor a restart."""
    if task.cancel():
        task.get_loop().call_later(_CANCEL_AGAIN_SECONDS, _cancel_until_done, task)
