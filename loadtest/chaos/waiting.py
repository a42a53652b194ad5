"""Waiting for something that should happen, but not for ever."""

import time
from collections.abc import Callable

PATIENCE_SECONDS = 90.0


class GaveUp(Exception):
    pass


def wait_for(condition: Callable[[], object], what: str, seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise GaveUp(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.05)
