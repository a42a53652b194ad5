"""A worker process: it imports the app, and runs the attempts that its executor sends, one at a time.

For each it receives the job's fields. It may then ask ("stopping",), ("read_record",), ("read_step", name),
("record_step", name, JSON) or ("look_at_wait", wait), and before its first job it says ("ready",). Each of those has
one answer, while ("lines", time, level, lines) and ("progress", progress) have none. It ends with ("completed", JSON),
("suspended", waits), ("failed", error, details), or ("unfit", error, details) if it could not start. It leaves its
lifespan and exits when the connection closes.
"""

import asyncio
import contextvars
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from tickwheel.app import App
from tickwheel.errors import InvalidInput, TickwheelError
from tickwheel.internal.handlers.event_loops import loop_in_thread
from tickwheel.internal.handlers.forks import reset_signals_in_forks
from tickwheel.internal.handlers.hooks import enter_lifespan_blocking
from tickwheel.internal.handlers.log_capture import capture_logs
from tickwheel.internal.handlers.record import JobRecord
from tickwheel.internal.handlers.waits import Suspended, Wait
from tickwheel.internal.model.attempt_log import Level, Progress
from tickwheel.internal.model.failures import describe_failure
from tickwheel.internal.model.outcomes import unrecordable_result
from tickwheel.internal.model.values import encode_result
from tickwheel.internal.runtime.logs import set_up_logs
from tickwheel.job import Job
from tickwheel_executor.options import import_app


class _Log:
    """One attempt's lines and progress. Each is sent at once, so that a crash loses none."""

    def __init__(self, job: Job, connection: Connection, sending: "threading.RLock") -> None:
        self.job = job
        self._connection = connection
        self._sending = sending
        # The bytes of a child that the handler has forked would get mixed up with this process's.
        self._writer_pid: int | None = os.getpid()

    def add(self, at_ms: int, level: Level, lines: list[bytes]) -> None:
        self._send("lines", at_ms, level, lines)

    def set_progress(self, progress: Progress) -> None:
        self._send("progress", progress)

    def close(self) -> None:
        """What a leftover thread said after this would be taken for the next attempt's."""
        with self._sending:
            self._writer_pid = None

    def _send(self, *message: Any) -> None:
        if self._writer_pid == os.getpid():
            with self._sending, suppress(OSError):
                if self._writer_pid:
                    self._connection.send(message)


class _Executor:
    """The `Supervisor` of this process's jobs."""

    def __init__(self, connection: Connection, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._connection = connection
        self._lock = threading.Lock()
        # Lines are sent even while another thread waits for an answer.
        self._sending = threading.RLock()
        self._log: _Log | None = None
        self._is_signalled = self._is_stopping = False
        signal.signal(signal.SIGTERM, self._on_term)
        reset_signals_in_forks()

    @property
    def stopping(self) -> bool:
        # TERM may come from a supervisor that signals the whole service, and then the job still has the drain's time.
        if self._is_signalled and not self._is_stopping:
            self._is_stopping = self._ask("stopping")
        return self._is_stopping

    async def read_step(self, name: str) -> tuple[bool, Any]:
        recorded, result = self._ask("read_step", name)
        return recorded, result

    async def record_step(self, name: str, result: Any) -> Any:
        return self._ask("record_step", name, encode_result(result, "its result"))

    async def look_at_wait(self, wait: Wait) -> tuple[bool, Any]:
        is_over, result = self._ask("look_at_wait", wait)
        return is_over, result

    async def read_record(self) -> JobRecord:
        record: JobRecord = self._ask("read_record")
        return record

    def log_of(self, job: object) -> _Log | None:
        log = self._log
        return log if log and log.job is job else None

    @contextmanager
    def keeping_log(self, job: Job) -> Iterator[None]:
        self._log = log = _Log(job, self._connection, self._sending)
        yield
        self._log = None
        log.close()

    def exchange(self, message: tuple[Any, ...]) -> Any:
        with self._lock:
            with self._sending:
                self._connection.send(message)
            return self._connection.recv()

    def _ask(self, *question: Any) -> Any:
        if isinstance(answer := self.exchange(question), TickwheelError):
            raise answer
        return answer

    def _on_term(self, *_: object) -> None:
        self._is_signalled = True


def serve(app_path: str, connection: Connection) -> None:
    fields = connection.recv()
    with loop_in_thread() as loop, ExitStack() as lifespan:
        executor = _Executor(connection, loop)
        try:
            app = import_app(app_path)
            state = lifespan.enter_context(enter_lifespan_blocking(app._lifespan, app, loop))
        except BaseException as error:
            message, details = describe_failure(error)
            return connection.send(("unfit", f"the handler's process could not start: {message}", details))
        with suppress(EOFError, ConnectionError):
            executor.exchange(("ready",))
            while True:
                job = Job(**fields, state=state, supervisor=executor)
                with executor.keeping_log(job):
                    ending = contextvars.copy_context().run(_run, app, job)
                fields = executor.exchange(ending)


def _run(app: App, job: Job) -> tuple[Any, ...]:
    try:
        result = None if job.stopping else app._handlers[job.type].call_blocking(job, app._arounds)
        try:
            return "completed", encode_result(result, "the result")
        except InvalidInput as error:
            raise unrecordable_result(error) from None
    except Suspended as suspension:
        return "suspended", suspension.waits
    except BaseException as error:
        return "failed", *describe_failure(error)
    finally:
        sys.stdout.flush()


if __name__ == "__main__":
    set_up_logs("executor")
    capture_logs()
    os.set_inheritable(descriptor := int(sys.argv[2]), False)
    serve(sys.argv[1], Connection(descriptor))
