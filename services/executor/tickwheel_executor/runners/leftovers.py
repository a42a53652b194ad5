"""The work that an async handler starts on the side, which must not run on once its job has given up its key.

Cancelling a handler does not stop a function that it runs in a thread, so the attempt always waits for those. Tasks and
programs are ended, but only if the attempt fails or is stopped, and only if the app's own code started them: a library
may keep a task for all jobs, such as one that tends a pool of connections.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Collection, Coroutine
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any

import psutil

from tickwheel_executor.attempt import Attempt

_LEAST_THREADS = 32
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.02

current_attempt: ContextVar[Attempt | None] = ContextVar("tickwheel attempt", default=None)


class Leftovers:
    """Notes what each attempt starts through this event loop. `packages` are those of the app's handlers."""

    def __init__(self, packages: Collection[str], concurrency: int) -> None:
        loop: Any = asyncio.get_running_loop()
        self._packages = packages
        # The loop's own pool has a few threads, which slow jobs would keep from other jobs and from the executor.
        self._threads = ThreadPoolExecutor(max(_LEAST_THREADS, concurrency), "to_thread")
        self._of_attempt: dict[Attempt, set[asyncio.Task[Any] | Future[Any] | asyncio.SubprocessTransport]] = {}
        # This makes a task that belongs to no attempt.
        self.create_task: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]] = loop.create_task
        loop.create_task = self._create_task
        loop.run_in_executor = partial(self._run_in_executor, loop.run_in_executor)
        loop.subprocess_exec = partial(self._start_program, loop.subprocess_exec)
        loop.subprocess_shell = partial(self._start_program, loop.subprocess_shell)

    def __contains__(self, attempt: Attempt) -> bool:
        return attempt in self._of_attempt

    async def wait_for(self, attempt: Attempt, has_failed: bool) -> None:
        """Return once the attempt's side work has ended. Cancelling the wait changes nothing."""
        started, told_at, loop = self._of_attempt[attempt], dict[Any, float](), attempt.loop
        while True:
            ends_all = has_failed or attempt.stopping
            running = [each for each in started.copy() if (ends_all or isinstance(each, Future)) and _is_running(each)]
            if not running:
                break
            for each in running if ends_all else ():
                if each not in told_at or loop.time() > told_at[each] + _GRACE_SECONDS:
                    _stop(each, by_force=each in told_at)
                    told_at[each] = loop.time()
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(_POLL_SECONDS)
        del self._of_attempt[attempt]

    def _create_task(self, coroutine: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        task = self.create_task(coroutine, **options)
        if (attempt := _running_attempt()) and self._is_app_calling():
            self._note(attempt, task)
        return task

    def _run_in_executor(
        self, run_as_usual: Callable[..., Any], pool: Executor | None, function: Callable[..., Any], *args: Any
    ) -> Any:
        if (attempt := _running_attempt()) is None:
            return run_as_usual(pool, function, *args)
        call = (pool or self._threads).submit(function, *args)
        self._note(attempt, call)
        return asyncio.wrap_future(call, loop=attempt.loop)

    async def _start_program(self, start: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        attempt = _running_attempt() if self._is_app_calling() else None
        transport, protocol = await start(*args, **options)
        if attempt is not None and not attempt.is_finished:
            self._of_attempt.setdefault(attempt, set()).add(transport)
        return transport, protocol

    def _note(self, attempt: Attempt, work: asyncio.Task[Any] | Future[Any]) -> None:
        started = self._of_attempt.setdefault(attempt, set())
        started.add(work)
        work.add_done_callback(started.discard)

    def _is_app_calling(self) -> bool:
        """Whether the nearest caller outside asyncio is the app, and not an installed library or the executor."""
        frame: FrameType | None = sys._getframe(2)
        while frame and (package := frame.f_globals.get("__name__", "").partition(".")[0]) == "asyncio":
            frame = frame.f_back
        if frame is None or package in self._packages:
            return frame is not None
        return not package.startswith("tickwheel") and "-packages" not in frame.f_code.co_filename


def _running_attempt() -> Attempt | None:
    attempt = current_attempt.get()
    return None if attempt is None or attempt.is_finished else attempt


def _is_running(work: Any) -> bool:
    return not work.done() if isinstance(work, asyncio.Task | Future) else work.get_returncode() is None


def _stop(work: Any, by_force: bool) -> None:
    if isinstance(work, asyncio.Task | Future):
        work.cancel()
        return
    with suppress(psutil.Error):
        program = psutil.Process(work.get_pid())
        for process in (*program.children(recursive=True), program):
            with suppress(psutil.Error):
                process.kill() if by_force else process.terminate()
