"""Running `process=True` handlers in pooled worker processes. worker_main.py describes the conversation."""

import asyncio
import concurrent.futures
import math
import multiprocessing
import subprocess
import sys
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import orjson

from tickwheel.errors import TickwheelError
from tickwheel.internal.handlers.waits import Suspended
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import Failure
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.runners.process_group import ProcessGroup
from tickwheel_executor.runners.tether import Tether
from tickwheel_executor.runners.thread import Threads

_POLL_SECONDS = 0.2
# For a handler to notice `job.stopping` before it is killed.
_GRACE_SECONDS = 2.0
# For a worker to leave its lifespan.
_LEAVING_SECONDS = 5.0
_CRASH_SECONDS = 1.0
# A new worker has this long to import the app, before its job's timeout begins to count.
_STARTING_SECONDS = 60.0
_IDLE_SECONDS = 300


class ProcessRunner:
    """Serves all of an app's process handlers. A worker runs one attempt at a time, and is reused unless it was
    stopped, since a handler that was cut short may have left it in any state."""

    uses_thread = True

    def __init__(self, app_path: str, guard: Guard, threads: Threads) -> None:
        self._app_path = app_path
        self._guard = guard
        self._threads = threads
        # The latest used is last and is taken first, so those that a burst left behind grow old and are retired.
        self._idle: deque[_Worker] = deque()

    def start(self, attempt: Attempt) -> None:
        self._threads.run(attempt, self._run)

    async def retire_unused(self) -> None:
        while True:
            await asyncio.sleep(_IDLE_SECONDS / 10)
            await self.retire(idle_seconds=_IDLE_SECONDS)

    async def retire(self, idle_seconds: float = 0) -> None:
        leaving = []
        for worker in self._idle.copy():
            if time.monotonic() - worker.idle_since >= idle_seconds:
                with suppress(ValueError):  # an attempt has just taken it
                    self._idle.remove(worker)
                    worker.connection.close()
                    leaving.append(worker)
        await asyncio.gather(*(asyncio.to_thread(worker.dismiss) for worker in leaving))

    def _run(self, attempt: Attempt) -> Any:
        worker, is_reusable = self._take_worker(), False
        if worker.idle_since == math.inf:
            attempt.timed_from += _STARTING_SECONDS
        try:
            # A handler whose child got TERM would take half its work for the whole, and might record that as a step.
            with Tether(attempt, worker.group, _GRACE_SECONDS, only_leader=True):
                ending, *details = worker.run(attempt)
                # What a failed handler left running would work on beside the retry.
                has_leftovers = ending in ("failed", "suspended") and worker.group.has_followers()
                is_sound = ending != "unfit" and not attempt.stopping and not has_leftovers
                if not is_sound:
                    worker.dismiss()
            is_reusable = is_sound and not attempt.stopping
        finally:
            if is_reusable:
                worker.idle_since = time.monotonic()
                self._idle.append(worker)
            else:
                worker.kill()
        if ending == "suspended":
            raise Suspended(details[0])
        if ending != "completed":
            raise Failure(details[0], **details[1])
        return orjson.loads(details[0])

    def _take_worker(self) -> "_Worker":
        with suppress(IndexError):
            while (worker := self._idle.pop()).group.leader.poll() is not None:
                worker.kill()
            return worker
        return _Worker(self._app_path, self._guard)


class _Worker:
    def __init__(self, app_path: str, guard: Guard) -> None:
        self.idle_since = math.inf
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [sys.executable, "-m", "tickwheel_executor.runners.worker_main", app_path, str(theirs.fileno())]
            self.group = ProcessGroup(guard, command, pass_fds=[theirs.fileno()])
        self.group.live_until(math.inf)
        self.group.begin()
        self.group.stdin.close()

    def run(self, attempt: Attempt) -> tuple[Any, ...]:
        """Hand over the job and answer the worker's questions, until it reports an ending or dies."""
        try:
            self.connection.send(_job_fields(attempt))
            while (message := self._receive())[0] not in ("completed", "suspended", "failed", "unfit"):
                if message[0] in ("lines", "progress"):
                    _keep(attempt, *message)
                else:
                    self.connection.send(_answer(attempt, *message))
        except (EOFError, OSError):
            # The connection closes a moment before the exit status is known.
            with suppress(subprocess.TimeoutExpired):
                self.group.leader.wait(_CRASH_SECONDS)
            self.group.kill()
            return "unfit", f"the handler's process {self.group.ending}", {}
        return message

    def dismiss(self) -> None:
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.group.leader.wait(_LEAVING_SECONDS)
        self.group.terminate(_GRACE_SECONDS)
        self.group.wait_until_gone()

    def kill(self) -> None:
        self.connection.close()
        self.group.kill()

    def _receive(self) -> tuple[Any, ...]:
        # A child that the handler forked keeps the connection open after the worker has died.
        while not self.connection.poll(_POLL_SECONDS):
            if self.group.leader.poll() is not None and not self.connection.poll():
                raise EOFError
        message: tuple[Any, ...] = self.connection.recv()
        return message


def _job_fields(attempt: Attempt) -> dict[str, Any]:
    job = attempt.make_job(None)
    names = ("id", "type", "tenant", "queue_name", "payload", "attempt", "key", "schedule", "idempotency_key")
    body = {name: getattr(job, name) for name in ("results", "tags", "max_retries")}
    return {name: getattr(job, name) for name in names} | {"scheduled_ms": attempt.delivery.scheduled_ms, "body": body}


def _keep(attempt: Attempt, what: str, *details: Any) -> None:
    if log := attempt.log_of():
        log.add(*details) if what == "lines" else log.set_progress(*details)


def _answer(attempt: Attempt, question: str, about: Any = None, result: bytes = b"null") -> Any:
    if question == "ready":
        attempt.timed_from = min(attempt.timed_from, time.monotonic())
        return None
    if question == "stopping":
        return attempt.stopping
    try:
        if question == "read_record":
            return _while_leased(attempt, attempt.read_record())
        if question == "record_step":
            return _while_leased(attempt, attempt.record_step(about, orjson.loads(result)))
        return _while_leased(
            attempt, attempt.read_step(about) if question == "read_step" else attempt.look_at_wait(about)
        )
    except TickwheelError as error:
        return error


def _while_leased(attempt: Attempt, work: Coroutine[Any, Any, Any]) -> Any:
    """Do work on the event loop. It waits out an outage of Redis, but there is no point once the lease has ended."""
    future = asyncio.run_coroutine_threadsafe(work, attempt.loop)
    while not concurrent.futures.wait([future], _POLL_SECONDS).done:
        if time.monotonic() > attempt.must_end_by:
            future.cancel()
            raise EOFError
    return future.result()
