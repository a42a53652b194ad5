"""What the executor needs from each way of running a job."""

from typing import Protocol

from tickwheel_executor.attempt import Attempt


class Runner(Protocol):
    # Whether its attempts count against --threads as well as --concurrency.
    uses_thread: bool

    def start(self, attempt: Attempt) -> None:
        """Begin the work and return at once. See `Attempt` for how it is stopped and how it ends."""
