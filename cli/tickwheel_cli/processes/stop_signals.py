"""Turning Ctrl-C, SIGTERM and a closed terminal into an orderly stop."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

# Wrappers such as `uv run` pass on a Ctrl-C that the terminal has already delivered.
_ECHO_SECONDS = 0.5


class StopRequested(BaseException):
    """The user wants everything to stop."""


class StopSignals:
    """Notes the first signal, to be acted on at a safe point. A second Ctrl-C calls `hurry`."""

    def __init__(self, hurry: Callable[[], None]) -> None:
        self._hurry = hurry
        self._requested_at: float | None = None
        self._interrupting = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Handle the signals during the block. Ignore them after it, or a late one would change the exit status."""
        handled = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores SIGHUP, and it must stay ignored
            handled.append(signal.SIGHUP)
        for each in handled:
            signal.signal(each, self._on_signal)
        try:
            yield
        finally:
            for each in handled:
                signal.signal(each, signal.SIG_IGN)

    def check(self) -> None:
        if self._requested_at is not None:
            raise StopRequested

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Raise `StopRequested` as soon as a signal comes, for long steps that never call `check`."""
        self._interrupting = True
        try:
            self.check()
            yield
        finally:
            self._interrupting = False

    def _on_signal(self, signal_number: int, _frame: FrameType | None) -> None:
        if self._requested_at is None:
            self._requested_at = time.monotonic()
            if self._interrupting:
                raise StopRequested
        elif signal_number == signal.SIGINT and time.monotonic() - self._requested_at > _ECHO_SECONDS:
            self._hurry()
