"""The work that an async handler starts on the side, which must not run on once its job has given up its key.

Cancelling a handler does not stop a function that it runs in a thread, so the attempt always waits for those. If the
attempt fails or is stopped, it also waits for its tasks and programs, and ends those that take too long. That goes only
for what the app's own code started: a library may keep a task for all jobs, such as one that tends its connections.
"""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Coroutine
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

import psutil

from tickwheel.internal.handlers.event_loops import wrap_thread_call
from tickwheel.internal.handlers.log_capture import call_as_part_of, current_job
from tickwheel_executor.attempt import Attempt

_LEAST_THREADS = 32
# Tasks and programs have this long to end by themselves, and as long again before a program is killed.
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.02

current_attempt: ContextVar[Attempt | None] = ContextVar("tickwheel attempt", default=None)


@dataclass
class _SideWork:
    # Each call in a thread is kept with the task that made it.
    calls: dict[Future[Any], asyncio.Task[Any] | None] = field(default_factory=dict)
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)
    shielded_tasks: set[asyncio.Task[Any]] = field(default_factory=set)
    programs: list[asyncio.SubprocessTransport] = field(default_factory=list)

    def has_calls_running(self) -> bool:
        """A call belongs to the task that made it for as long as that runs, as a background flusher's does."""
        handler = asyncio.current_task()
        return any(task in (None, handler) or (task and task.done()) for task in self.calls.copy().values())

    def has_any_running(self) -> bool:
        self.programs = [each for each in self.programs if each.get_returncode() is None]
        return bool(self.tasks or self.shielded_tasks or self.programs or self.has_calls_running())

    def stop(self, by_force: bool) -> None:
        for task in self.tasks:
            task.cancel()
        for program in self.programs:
            _stop_program(program.get_pid(), by_force)


class Leftovers:
    """Notes what each attempt starts through this event loop. `packages` are those of the app's handlers."""

    def __init__(self, packages: Collection[str], concurrency: int) -> None:
        loop: Any = asyncio.get_running_loop()
        self._packages = packages
        # The loop's own pool has a few threads, which slow jobs would keep from other jobs and from the executor.
        self._threads: Executor = ThreadPoolExecutor(max(_LEAST_THREADS, concurrency), "to_thread")
        self._of_attempt: defaultdict[Attempt, _SideWork] = defaultdict(_SideWork)
        # This makes a task that belongs to no attempt.
        self.create_task: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]] = loop.create_task
        loop.create_task = self._create_task
        loop.run_in_executor = partial(self._run_in_executor, loop.run_in_executor)
        loop.set_default_executor = partial(self._set_default_executor, loop.set_default_executor)
        loop.subprocess_exec = partial(self._start_program, loop.subprocess_exec)
        loop.subprocess_shell = partial(self._start_program, loop.subprocess_shell)

    def __contains__(self, attempt: Attempt) -> bool:
        return attempt in self._of_attempt

    async def wait_for(self, attempt: Attempt, has_failed: bool) -> None:
        """Return once the attempt's side work has ended. Cancelling the wait changes nothing."""
        work, stop_at, stops = self._of_attempt[attempt], time.monotonic() + _GRACE_SECONDS, 0
        while work.has_any_running() if (ends_all := has_failed or attempt.stopping) else work.has_calls_running():
            if ends_all and time.monotonic() > stop_at:
                work.stop(by_force=stops > 0)
                stop_at, stops = time.monotonic() + _GRACE_SECONDS, stops + 1
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(_POLL_SECONDS)
        del self._of_attempt[attempt]

    def _create_task(self, coroutine: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        task = self.create_task(coroutine, **options)
        if (attempt := _running_attempt()) and (called := self._called_by_app()) is not None:
            work = self._of_attempt[attempt]
            tasks = work.shielded_tasks if called == "shield" else work.tasks
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        return task

    def _run_in_executor(
        self, run_as_usual: Callable[..., Any], pool: Executor | None, function: Callable[..., Any], *args: Any
    ) -> Any:
        if (attempt := _running_attempt()) is None:
            return run_as_usual(pool, function, *args)
        if pool is None or isinstance(pool, ThreadPoolExecutor):
            function = partial(call_as_part_of, current_job.get(), function)
        call, calls = (pool or self._threads).submit(function, *args), self._of_attempt[attempt].calls
        calls[call] = asyncio.current_task()
        call.add_done_callback(calls.pop)
        return wrap_thread_call(call, attempt.loop)

    def _set_default_executor(self, set_as_usual: Callable[[Executor], None], pool: Executor) -> None:
        set_as_usual(pool)
        self._threads = pool

    async def _start_program(self, start: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        is_apps = self._called_by_app() is not None
        transport, protocol = await start(*args, **options)
        if is_apps and (attempt := _running_attempt()):
            self._of_attempt[attempt].programs.append(transport)
        return transport, protocol

    def _called_by_app(self) -> str | None:
        """The function of asyncio by which the app's code led here; or None if it was a library or the executor."""
        frame: FrameType | None = sys._getframe(2)
        called = ""
        while frame and (package := frame.f_globals.get("__name__", "").partition(".")[0]) == "asyncio":
            called, frame = frame.f_code.co_name, frame.f_back
        if frame is None:
            return None
        is_library = package.startswith("tickwheel") or "-packages" in frame.f_code.co_filename
        return called if package in self._packages or not is_library else None


def _running_attempt() -> Attempt | None:
    attempt = current_attempt.get()
    return None if attempt is None or attempt.is_finished else attempt


def _stop_program(pid: int, by_force: bool) -> None:
    with suppress(psutil.Error):
        program = psutil.Process(pid)
        for process in (*program.children(recursive=True), program):
            with suppress(psutil.Error):
                process.kill() if by_force else process.terminate()
