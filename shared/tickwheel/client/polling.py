"""Waiting for a job or a workflow to end. The planner holds each request until then, if it can; else this polls."""

import time

from tickwheel.client.planner import Model, Planner, Steps
from tickwheel.errors import Unavailable, WaitTimeout

_ENDED = ("completed", "deadletter", "failed", "cancelled", "skipped")
_FIRST_POLL_SECONDS = 0.01
_LONGEST_POLL_SECONDS = 0.5
# This is within the time that proxies commonly allow a quiet request.
_HOLD_SECONDS = 25.0


def poll(planner: Planner, model: type[Model], path: str, what: str, timeout: float | None) -> Steps[Model]:
    deadline = None if timeout is None else time.monotonic() + timeout
    # The first request is not held, so that a timeout can always say what the status was.
    pause, hold, status = _FIRST_POLL_SECONDS, 0.0, None
    while True:
        try:
            found, was_held = yield from planner.get_when_ended(model, path, hold, deadline)
        except Unavailable as error:
            if deadline is None or status is None:
                raise
            raise WaitTimeout(f"{what} was {status} when last seen; {error}") from error
        if (status := vars(found)["status"]) in _ENDED:
            return found
        if deadline is not None and time.monotonic() >= deadline:
            raise WaitTimeout(f"{what} is still {status} after {timeout:g} s")
        if hold and not was_held:
            yield _within(pause, deadline)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
        hold = _within(_HOLD_SECONDS, deadline)


def _within(seconds: float, deadline: float | None) -> float:
    return seconds if deadline is None else max(0, min(seconds, deadline - time.monotonic()))
