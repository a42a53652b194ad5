"""What the executor needs from each way of running a job."""

from typing import Any, Protocol

from tickwheel.internal.handlers.waits import Suspended
from tickwheel_executor.attempt import Attempt


class Runner(Protocol):
    # Whether its attempts count against --threads as well as --concurrency.
    uses_thread: bool

    def start(self, attempt: Attempt) -> None:
        """Begin the work and return at once. See `Attempt` for how it is stopped and how it ends."""


class Failure(Exception):
    """Ends an attempt with an error that a runner has worded. `details` are the keywords of `Attempt.fail`."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


def report_failure(attempt: Attempt, error: BaseException) -> None:
    if isinstance(error, Suspended):
        attempt.suspend(error)
    elif isinstance(error, Failure):
        attempt.fail(str(error), **error.details)
    else:
        attempt.fail_with(error)
