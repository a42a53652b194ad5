"""Running `def` handlers in threads."""

import asyncio
import contextvars
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from tickwheel.internal.handlers.handler import Handler
from tickwheel.internal.handlers.hooks import Hook
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import report_failure
from tickwheel_executor.runners.coroutine import await_for_thread
from tickwheel_executor.runners.leftovers import Leftovers

Work = Callable[[Attempt], Any]


class Threads:
    """Gives each attempt a thread at once, making one when none is idle. The slots bound how many there are.

    ThreadPoolExecutor would not do: it joins its threads at exit, so one stuck handler would keep the process alive.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._work: queue.SimpleQueue[tuple[Attempt, Work]] = queue.SimpleQueue()
        self._done: deque[tuple[Attempt, Any, BaseException | None]] = deque()
        self._idle = 0
        self._is_collecting = False

    def run(self, attempt: Attempt, work: Work) -> None:
        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=self._serve, name="handler", daemon=True).start()
        self._work.put((attempt, work))

    def _serve(self) -> None:
        while True:
            attempt, work = self._work.get()
            try:
                self._done.append((attempt, contextvars.copy_context().run(work, attempt), None))
            except BaseException as error:
                self._done.append((attempt, None, error))
            del attempt
            # One wake-up of the loop collects everything that has finished by then.
            if not self._is_collecting:
                self._is_collecting = True
                with suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._collect)

    def _collect(self) -> None:
        self._is_collecting = False
        while self._done:
            attempt, result, error = self._done.popleft()
            self._idle += 1
            attempt.succeed(result) if error is None else report_failure(attempt, error)


class ThreadRunner:
    uses_thread = True

    def __init__(
        self, handler: Handler, arounds: Sequence[Hook], state: Any, threads: Threads, leftovers: Leftovers
    ) -> None:
        self._handler = handler
        self._arounds = arounds
        self._state = state
        self._threads = threads
        self._leftovers = leftovers

    def start(self, attempt: Attempt) -> None:
        self._threads.run(attempt, self._call)

    def _call(self, attempt: Attempt) -> Any:
        await_on_loop = partial(await_for_thread, attempt, self._leftovers)
        return self._handler.call_blocking(attempt.make_job(self._state), self._arounds, await_on_loop)
