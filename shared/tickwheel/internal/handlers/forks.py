"""Keeping a forked child's signals its own."""

import os
import signal
import threading
from typing import Any

_STOP_SIGNALS: dict[int, Any] = {signal.SIGTERM: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}


def reset_signals_in_forks() -> None:
    """Make SIGTERM and SIGINT act on a child that a handler forks as they would on any new program.

    The child would otherwise keep our handlers, and the socket by which they wake our event loop. A signal meant for
    the child would then leave it running and stop its parent.
    """
    forking = threading.local()

    def hold() -> None:
        # A signal that came before the child had reset its handlers would still go astray.
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def reset() -> None:
        signal.set_wakeup_fd(-1)
        for number, handler in _STOP_SIGNALS.items():
            signal.signal(number, handler)
        release()

    os.register_at_fork(before=hold, after_in_parent=release, after_in_child=reset)
