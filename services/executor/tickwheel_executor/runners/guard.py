"""The executor's end of its guard process, which can act when the executor is dead or frozen."""

import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

log = logging.getLogger(__name__)

_SCRIPT = Path(__file__).with_name("guard_main.py")


class Guard:
    """One process for all of an executor's groups, started on first use. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[int, float] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def kill_at(self, group: int, deadline: float) -> None:
        """Have a process group killed at a time, by `time.monotonic`, in place of any given before."""
        with self._lock:
            self._deadlines[group] = deadline
            self._send(f"{group} {deadline}\n")

    def forget(self, group: int) -> None:
        with self._lock:
            self._deadlines.pop(group, None)
            self._send(f"{group}\n")

    def close(self) -> None:
        """Kill every group that is left."""
        with self._lock:
            self._is_closed = True
            if self._process is not None:
                self._process.communicate()

    def _send(self, line: str) -> None:
        if self._is_closed:
            return
        if self._process is not None:
            try:
                return self._write(line)
            except BrokenPipeError:
                log.warning("the guard process has died; starting another")
                self._process.communicate()
        self._process = None
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", _SCRIPT, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        for group, deadline in self._deadlines.items():
            self._write(f"{group} {deadline}\n")

    def _write(self, line: str) -> None:
        assert self._process is not None and self._process.stdin is not None
        os.write(self._process.stdin.fileno(), line.encode())
