"""Stopping an executor without costing any job anything."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from tickwheel.errors import TickwheelError
from tickwheel.service.lifecycle import Lifecycle
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.work import Work

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
# For work that was told to stop; a command has had its TERM and KILL by then.
_STOPPING_SECONDS = 3.0
_UNKILLABLE_SECONDS = 0.5
_RECORDING_SECONDS = 3.0
_LAST_RESORT_SECONDS = 20.0


class Drain:
    def __init__(self, work: Work, lifecycle: Lifecycle, seconds: float) -> None:
        self._work = work
        self._lifecycle = lifecycle
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._stuck: set[Attempt] = set()

    def because_of(self, attempt: Attempt) -> None:
        """Stop the executor, which is the only way to end a thread. Called on the lease keeper's thread."""
        if not self._stuck:
            error = TickwheelError(
                f"job {attempt.delivery.id} ({attempt.delivery.body['type']}) was told to stop and has not; "
                "a handler that can overrun should check job.stopping, or use process=True"
            )
            self._loop.call_soon_threadsafe(self._lifecycle.stop, "a handler is stuck", error)
            # The handler may be blocking the loop itself. Its lease then runs out once the process has gone.
            timer = threading.Timer(self._seconds + _LAST_RESORT_SECONDS, exit_now, [error])
            timer.daemon = True
            timer.start()
        self._stuck.add(attempt)

    async def let_jobs_finish(self) -> None:
        """Give running jobs their time, and then tell the rest to stop."""
        work = self._work
        if work.slots.used:
            log.info("waiting up to %g s for %d running jobs", self._seconds, work.slots.used)

        def only_stuck_left() -> bool:
            return work.slots.used <= len(work.attempts & self._stuck)

        await _wait(lambda: only_stuck_left() or self._lifecycle.hurried.is_set(), self._seconds)
        began = time.monotonic()

        def has_stopped() -> bool:
            running = [attempt for attempt in work.attempts if not attempt.is_finished]
            for attempt in running:
                attempt.stop("drain")
            can_be_stopped = any(attempt.on_stop for attempt in running)
            return not work.slots.used or (not can_be_stopped and time.monotonic() > began + _UNKILLABLE_SECONDS)

        await _wait(has_stopped, _STOPPING_SECONDS)
        await _wait(lambda: all(not attempt.is_finished for attempt in work.attempts), _RECORDING_SECONDS)

    async def abandon_the_rest(self) -> None:
        """Release the jobs that are still running, and end the process at once, so that their reruns meet none."""
        if running := [attempt for attempt in self._work.attempts if not attempt.is_finished]:
            log.warning("releasing %d jobs whose handlers have not returned", len(running))
            for attempt in running:
                attempt.stop("drain")
                attempt.abandon()
            await _wait(lambda: not self._work.attempts, _RECORDING_SECONDS, poll=0)
            exit_now(self._lifecycle.failure)


def exit_now(failure: BaseException | None) -> NoReturn:
    if failure is not None:
        log.error("%s", failure)
    sys.stdout.flush()
    os._exit(0 if failure is None else 1)


async def _wait(condition: Callable[[], bool], seconds: float, poll: float = _POLL_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(poll)
