"""Running a service's duties: each is one pass, and this module does the waiting, the retrying and the logging."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.runtime.health import Health

log = logging.getLogger(__name__)
Result = TypeVar("Result")

RETRY_SECONDS = 0.25
_QUIET_SECONDS = 30
_ALIGNMENT_SECONDS = 0.25


class Alarm:
    """A sleep that `ring` can cut short. If nothing is sleeping, `ring` cuts short the next sleep."""

    def __init__(self) -> None:
        self._rang = False
        self._sleeper: asyncio.Future[None] | None = None

    def ring(self, *_: object) -> None:
        self._rang = True
        if self._sleeper is not None and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def sleep(self, seconds: float) -> None:
        if self._rang or seconds <= 0:
            await asyncio.sleep(0)
        else:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            # The loop's timers count whole milliseconds, and a shorter one would spin.
            timer = loop.call_later(max(seconds, 0.001), self.ring)
            try:
                await self._sleeper
            finally:
                timer.cancel()
        self._rang = False


class Complaints:
    """Logs a lasting fault when it starts, now and then while it lasts, and when it ends."""

    def __init__(self, duty: str) -> None:
        self._duty = duty
        self._logged_at: float | None = None

    def note(self, error: BaseException) -> None:
        if self._logged_at is None or time.monotonic() - self._logged_at > _QUIET_SECONDS:
            self._logged_at = time.monotonic()
            log.log(logging.WARNING if isinstance(error, Unavailable) else logging.ERROR, "%s: %s", self._duty, error)

    def clear(self) -> None:
        if self._logged_at is not None:
            self._logged_at = None
            log.info("%s: working again", self._duty)


def on_beat(seconds: float) -> float:
    """Shorten a pause to end on a multiple of `_ALIGNMENT_SECONDS`, when other duties wake too.

    Most of the cost of an idle pass is in waking with cold caches, and passes that wake together share it.
    """
    # Timers count whole milliseconds. Without the 2 ms margin, one that fired early would lose a whole step.
    return seconds - (time.monotonic() + 0.002) % _ALIGNMENT_SECONDS + 0.002


async def repeat(
    duty: str, run_once: Callable[[], Awaitable[float]], health: Health | None = None, alarm: Alarm | None = None
) -> None:
    """Run passes for ever. Each returns the seconds until the next. With `health`, the service is ready only
    while they succeed."""
    alarm, complaints = alarm or Alarm(), Complaints(duty)
    if health is not None:
        health.expect(duty)
    while True:
        try:
            pause = await run_once()
        except TickwheelError as error:
            complaints.note(error)
            if health is not None:
                health.failed(duty)
            await asyncio.sleep(RETRY_SECONDS)
            continue
        complaints.clear()
        if health is not None:
            health.progressed(duty, pause)
        await alarm.sleep(pause)


async def persist(duty: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Repeat a call, which must be safe to repeat, until it no longer raises `Unavailable`."""
    complaints = Complaints(duty)
    while True:
        try:
            return await attempt()
        except Unavailable as error:
            complaints.note(error)
        await asyncio.sleep(RETRY_SECONDS)
