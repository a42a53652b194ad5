"""The steps of one attempt: running each one, and deciding whether its result may be recorded.

A recorded result is believed by every later attempt. So it is recorded only if the work ran to its end, and any use of
`job.step` that would complete a job with work left undone fails the attempt instead. A wait is a step whose result
comes from outside. One that is not over suspends the attempt, whatever the handler does with the exception.
"""

import asyncio
import inspect
import logging
import sys
import threading
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import CodeType, FrameType
from typing import Any, NamedTuple, Protocol

from tickwheel.errors import Abort, ChildFailed, InvalidInput, Retry
from tickwheel.internal.handlers.event_loops import CancellationWatch, await_from_thread, awaits_a_thread, running_loop
from tickwheel.internal.handlers.log_capture import LogWriter
from tickwheel.internal.handlers.record import JobRecord
from tickwheel.internal.handlers.waits import Suspended, Wait

log = logging.getLogger("tickwheel.steps")

_LONG_BLOCK_SECONDS = 0.5
# While other steps of its attempt run on, a wait looks at them this often, and at its own cause after so many looks.
_GLANCE_SECONDS, _GLANCES = 0.005, 200
# This is recorded in place of a result that cannot be stored. It is JSON, so that backups carry it as they do a result.
UNSTORABLE = "\0unstorable"


class Supervisor(Protocol):
    """What a `Job` needs from whatever runs it. The step methods run on `loop`."""

    @property
    def stopping(self) -> bool: ...

    @property
    def loop(self) -> asyncio.AbstractEventLoop: ...

    async def read_step(self, name: str) -> tuple[bool, Any]:
        """Whether the step is recorded, and its result."""

    async def record_step(self, name: str, result: Any) -> Any:
        """Record the result, and return it as a later attempt would read it. `InvalidInput` means that it cannot be."""

    async def look_at_wait(self, wait: Wait) -> tuple[bool, Any]:
        """Begin a wait if it is new. Returns whether it is over, and its result."""

    async def read_record(self) -> JobRecord: ...

    def log_of(self, job: object) -> LogWriter | None:
        """Where this `Job`'s lines and progress go; or None once its attempt has ended. Any thread may ask."""


class Entry(NamedTuple):
    """How a handler was called: on which thread, and the code at the heart of its decorators, if it has any."""

    thread_id: int | None = None
    decorated_code: CodeType | None = None


@dataclass(eq=False)
class _Step:
    name: str
    work: "partial[Any]"
    # These are the steps whose work started this one.
    within: tuple["_Step", ...]
    failures_before: int
    is_cut_short: bool = False
    # These two are set only for a step that is to be awaited.
    coroutine: Coroutine[Any, Any, Any] | None = None
    task: asyncio.Task[Any] | None = None


# These are the steps whose work the running code is part of, outermost first.
_enclosing: ContextVar[tuple[_Step, ...]] = ContextVar("tickwheel steps", default=())


class Steps:
    def __init__(self, job_id: str, supervisor: Supervisor, entry: Entry) -> None:
        self._job_id = job_id
        self._supervisor = supervisor
        self._entry = entry
        self._handler_frame: FrameType | None = None
        self._by_name: dict[str, _Step] = {}
        self._working: set[_Step] = set()
        self._in_threads: dict[str, asyncio.Task[Any]] = {}
        self._failures = 0
        self._cut_short: str | None = None
        self._repeated: str | None = None
        self._is_closed = False
        self._under_way: set[_Step] = set()
        self._waiting: dict[str, Wait] = {}
        # These are the waits for children that the handler has asked for, and has had no answer to.
        self._unanswered: set[str] = set()
        self.suspension: Suspended | None = None

    def run(self, name: str, work: "partial[Any]") -> Any:
        """Return the step's result; or, on the event loop, a coroutine that gives it."""
        step = self._take_name(name, work)
        if running_loop() is self._supervisor.loop:
            step.coroutine = self._run_async(step)
            return step.coroutine
        return self._run_blocking(step)

    def wait(self, wait: Wait) -> Any:
        """As `run`, for a wait."""
        if outer := _enclosing.get():
            raise Abort(
                f"the wait {wait.name!r} is inside the step {outer[-1].name!r}, whose work would be cut short and run "
                "again; wait before or after that step"
            )
        step = self._take_name(wait.name, partial(self._supervisor.look_at_wait, wait))
        if wait.kind == "children":
            self._unanswered.add(wait.name)
        if running_loop() is self._supervisor.loop:
            step.coroutine = self._wait(step, wait)
            return step.coroutine
        return await_from_thread(self._wait(step, wait), self._supervisor.loop)

    def note_stopping_was_seen(self) -> None:
        working = self._working.copy()
        is_handler_itself = threading.get_ident() == self._entry.thread_id or running_loop() is self._supervisor.loop
        # A bare thread does not say which step started it, so it may be working for any of them.
        for step in working.intersection(_enclosing.get()) or (() if is_handler_itself else working):
            step.is_cut_short = True

    def close(self) -> Abort | None:
        """Call it when the handler has ended. Returns the misuse, if any, that must keep the job from completing."""
        self._is_closed, self._handler_frame = True, None
        misuse = None if self._repeated is None else _repeated_name(self._repeated)
        for step in list(self._by_name.values()):
            if step.coroutine is None:
                continue
            state = inspect.getcoroutinestate(step.coroutine)
            if state == inspect.CORO_CREATED:
                step.coroutine.close()
                misuse = misuse or Abort(f"the step {step.name!r} was never awaited; write `await` before it")
            elif state != inspect.CORO_CLOSED and step.task and not step.task.cancelling():
                misuse = misuse or Abort(f"the handler returned while the step {step.name!r} was running; await it")
        return misuse

    async def wait_for_threads(self) -> None:
        """Return once each step that runs in a thread has been recorded. Cancelling the wait changes nothing."""
        while running := [task for task in self._in_threads.values() if not task.done()]:
            with suppress(asyncio.CancelledError):
                await asyncio.wait(running)

    def _take_name(self, name: str, work: "partial[Any]") -> _Step:
        if not isinstance(name, str) or not 1 <= len(name) <= 255:
            raise InvalidInput("a step's name must be a string of 1 to 255 characters")
        if self.suspension:
            raise self.suspension
        self._free_names_if_handler_restarted()
        step = _Step(name, work, _enclosing.get(), self._failures)
        if (earlier := self._by_name.setdefault(name, step)) is not step:
            if not self._is_retry_of(earlier, work):
                self._repeated = name
                raise _repeated_name(name)
            self._by_name[name] = step
        return step

    async def _wait(self, step: _Step, wait: Wait) -> Any:
        """Steps that run beside a wait get to their ends first, and waits that run together suspend together."""
        step.task = asyncio.current_task()
        try:
            while not self.suspension:
                with self._running(step):
                    self._refuse_if_unfit(step)
                    is_over, result = await step.work()
                if is_over:
                    self._unanswered.discard(wait.name)
                    return result
                self._waiting[wait.name] = wait
                await asyncio.sleep(0)
                for _ in range(_GLANCES):
                    if not self._under_way:
                        self.suspension = self.suspension or Suspended(list(self._waiting.values()))
                        break
                    await asyncio.sleep(_GLANCE_SECONDS)
        except ChildFailed as error:
            # Of waits that run together, the first to fail hides the failures of the others.
            error._waits = tuple(sorted(self._unanswered))
            self._unanswered.discard(wait.name)
            raise
        except InvalidInput as error:
            raise Abort(f"the wait {wait.name!r} failed, because {error}") from None
        finally:
            self._waiting.pop(wait.name, None)
        raise self.suspension

    def _free_names_if_handler_restarted(self) -> None:
        """A retrying decorator calls the handler again within one attempt, and its steps then replay."""
        frame: FrameType | None = sys._getframe() if self._entry.decorated_code else None
        while frame is not None and frame.f_code is not self._entry.decorated_code:
            frame = frame.f_back
        if frame is not None:
            if self._handler_frame not in (None, frame):
                self._by_name.clear()
            self._handler_frame = frame

    def _is_retry_of(self, earlier: _Step, work: "partial[Any]") -> bool:
        """After a step has failed, a handler's own loop may go through the very same steps again."""
        with suppress(Exception):  # some values, such as arrays, refuse to be compared
            is_same = (earlier.work.func, earlier.work.args, earlier.work.keywords) == (
                work.func,
                work.args,
                work.keywords,
            )
            return is_same and self._failures > earlier.failures_before and earlier not in self._working
        return False

    def _run_blocking(self, step: _Step) -> Any:
        loop = self._supervisor.loop
        with self._running(step):
            is_recorded, result = await_from_thread(self._read(step), loop)
            if is_recorded:
                return result
            with self._working_on(step):
                if inspect.isawaitable(result := step.work()):
                    result = await_from_thread(result, loop)
            return await_from_thread(self._record(step, result), loop)

    async def _run_async(self, step: _Step) -> Any:
        step.task = asyncio.current_task()
        with self._running(step):
            if earlier_try := self._in_threads.get(step.name):
                await asyncio.wait([earlier_try])
            is_recorded, result = await self._read(step)
            if is_recorded:
                return result
            with self._working_on(step):
                result = self._call_on_loop(step)
            if not awaits_a_thread(result):
                return await self._finish(step, result)
            # A thread runs to its end whoever is cancelled, so its result must be recorded all the same.
            self._in_threads[step.name] = task = asyncio.create_task(self._finish(step, result))
            return await asyncio.shield(task)

    async def _finish(self, step: _Step, result: Any) -> Any:
        if inspect.isawaitable(result):
            with self._working_on(step):
                result = await (watch := CancellationWatch(result))
            step.is_cut_short |= watch.swallowed_one
        return await self._record(step, result)

    def _call_on_loop(self, step: _Step) -> Any:
        began = time.monotonic()
        try:
            return step.work()
        finally:
            if (seconds := time.monotonic() - began) > _LONG_BLOCK_SECONDS:
                log.warning(
                    "the step %r blocked the event loop, and so other jobs, for %.1f s; "
                    "write `await job.step(name, asyncio.to_thread, work, ...)`",
                    step.name,
                    seconds,
                    extra={"job_id": self._job_id},
                )

    async def _read(self, step: _Step) -> tuple[bool, Any]:
        try:
            is_recorded, result = await self._supervisor.read_step(step.name)
        except InvalidInput as error:
            raise Abort(f"the step {step.name!r} was not started, because {error}") from None
        if isinstance(result, dict) and UNSTORABLE in result:
            raise Abort(
                f"the step {step.name!r} ran in an earlier attempt, but {result[UNSTORABLE]}; "
                f"to run it again, retry the job with clear_steps=[{step.name!r}]"
            )
        if not is_recorded:
            self._refuse_if_unfit(step)
        return is_recorded, result

    def _refuse_if_unfit(self, step: _Step) -> None:
        if self._is_closed:
            raise Retry(f"the step {step.name!r} was not started, because its handler has ended")
        if self._cut_short is not None:
            # Its work might be handed the partial result.
            raise Retry(f"the step {step.name!r} was not started, because {self._cut_short!r} was cut short")

    async def _record(self, step: _Step, result: Any) -> Any:
        if step.is_cut_short:
            for outer in step.within:
                outer.is_cut_short = True
            if self._supervisor.stopping:
                self._cut_short = step.name
            log.warning("the step %r was cut short, so it is not recorded", step.name, extra={"job_id": self._job_id})
            return result
        try:
            return await self._supervisor.record_step(step.name, result)
        except InvalidInput as error:
            with suppress(InvalidInput):  # the job's steps have no room even for this
                await self._supervisor.record_step(step.name, {UNSTORABLE: error.message[:500]})
            raise Abort(f"the step {step.name!r} ran, but {error}") from None

    @contextmanager
    def _working_on(self, step: _Step) -> Iterator[None]:
        outer = _enclosing.get()
        self._working.add(step)
        _enclosing.set((*outer, step))
        try:
            yield
        finally:
            _enclosing.set(outer)
            self._working.discard(step)

    @contextmanager
    def _running(self, step: _Step) -> Iterator[None]:
        """A handler may try a failed step again, and that tries again the steps within it."""
        self._under_way.add(step)
        try:
            yield
        except BaseException:
            self._failures += 1
            for each in list(self._by_name.values()):
                if each is step or step in each.within:
                    self._by_name.pop(each.name, None)
            raise
        finally:
            self._under_way.discard(step)


def _repeated_name(name: str) -> Abort:
    return Abort(f"two steps are named {name!r}; give each its own name, such as {name + '-2'!r}")
