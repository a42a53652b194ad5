"""Asking after a job or a workflow until it has ended."""

import time

from tickwheel.client.planner import Model, Planner, Steps
from tickwheel.errors import Unavailable, WaitTimeout

_ENDED = ("completed", "deadletter", "failed", "cancelled", "skipped")
_FIRST_POLL_SECONDS = 0.01
_LONGEST_POLL_SECONDS = 0.5


def poll(planner: Planner, model: type[Model], path: str, what: str, timeout: float | None) -> Steps[Model]:
    deadline = None if timeout is None else time.monotonic() + timeout
    pause, status = _FIRST_POLL_SECONDS, None
    while True:
        try:
            found = yield from planner.get(model, path, deadline=deadline)
        except Unavailable as error:
            if deadline is None or status is None:
                raise
            raise WaitTimeout(f"{what} was {status} when last seen; {error}") from error
        if (status := vars(found)["status"]) in _ENDED:
            return found
        seconds_left = pause if deadline is None else deadline - time.monotonic()
        if seconds_left <= 0:
            raise WaitTimeout(f"{what} is still {status} after {timeout:g} s")
        yield min(pause, seconds_left)
        pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
