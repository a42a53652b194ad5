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
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel_executor.attempt import DRAIN_GRACE_SECONDS, Attempt
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.running_jobs import RunningJobs

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
# A command or worker is killed as its grace ends, and its outcome follows within this.
_KILLING_SECONDS = 1.0
_RECORDING_SECONDS = 3.0
_LAST_RESORT_SECONDS = 20.0
_EXITING_SECONDS = 5.0


class Drain:
    def __init__(self, running_jobs: RunningJobs, guard: Guard, lifecycle: Lifecycle, seconds: float) -> None:
        self._guard = guard
        self._running_jobs = running_jobs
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
            log.error("the handler was told to stop and has not", extra=attempt.about)
            self._loop.call_soon_threadsafe(self._lifecycle.stop, "a handler is stuck", error)
            # The handler may be blocking the loop itself. Its lease then runs out once the process has gone.
            _exit_after(self._seconds + _LAST_RESORT_SECONDS, error)
        self._stuck.add(attempt)

    async def let_jobs_finish(self) -> None:
        """Give running jobs their time, and then tell the rest to stop."""
        running_jobs = self._running_jobs
        # The slots in use would overstate this, since a claim that is under way has reserved all that are free.
        if count := sum(not attempt.is_finished for attempt in running_jobs.attempts):
            log.info("waiting up to %g s for %d running job%s", self._seconds, count, "s" * (count > 1))

        def only_stuck_left() -> bool:
            return running_jobs.slots.used <= len(running_jobs.attempts & self._stuck)

        await _wait(lambda: only_stuck_left() or self._lifecycle.hurried.is_set(), self._seconds)

        def has_stopped() -> bool:
            running = [attempt for attempt in running_jobs.attempts if not attempt.is_finished]
            for attempt in running:
                attempt.stop("drain")
            return only_stuck_left()

        await _wait(has_stopped, DRAIN_GRACE_SECONDS + _KILLING_SECONDS)
        await _wait(lambda: all(not attempt.is_finished for attempt in running_jobs.attempts), _RECORDING_SECONDS)

    async def abandon_the_rest(self) -> None:
        """Release the jobs that are still running, and end the process at once, so that their reruns meet none."""
        if running := [attempt for attempt in self._running_jobs.attempts if not attempt.is_finished]:
            for attempt in running:
                log.warning("releasing a job whose handler has not returned", extra=attempt.about)
                attempt.stop("drain")
            self._guard.freeze_descendants()
            for attempt in running:
                attempt.abandon()
            await _wait(lambda: not self._running_jobs.attempts, _RECORDING_SECONDS, poll=0)
        # The guard hands on any job whose outcome is not recorded, or whose claim is still under way.
        self._guard.on_exit("released" if self._running_jobs.attempts or self._running_jobs.slots.used else None)
        if running:
            exit_now(self._lifecycle.failure)
        # Python would wait for ever for a thread or a child process that a finished handler left behind.
        _exit_after(_EXITING_SECONDS, self._lifecycle.failure)


def _exit_after(seconds: float, failure: BaseException | None) -> None:
    timer = threading.Timer(seconds, exit_now, [failure])
    timer.daemon = True
    timer.start()


def exit_now(failure: BaseException | None, culprit: Attempt | None = None) -> NoReturn:
    if failure is not None:
        log.error("%s", failure, extra=culprit.about if culprit else None)
    sys.stdout.flush()
    os._exit(0 if failure is None else 1)


async def _wait(condition: Callable[[], bool], seconds: float, poll: float = _POLL_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(poll)
