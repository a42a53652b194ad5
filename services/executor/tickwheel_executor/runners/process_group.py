"""A program and everything that it starts, handled as one."""

import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import psutil

from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.runners.guard_main import session_members, signal_session

# The program starts only on a first line of input, sent once the guard knows of it, so it is never unguarded.
_START_ON_CUE = 'read -r _ || exit; exec "$@"'
_LONGEST_POLL_SECONDS = 0.1


class ProcessGroup:
    """`options` are those of `subprocess.Popen`. Signals and deadlines may come from any thread."""

    def __init__(self, guard: Guard, command: Sequence[str], **options: Any) -> None:
        self._guard = guard
        # Once the group has gone its id may be another's, so nothing is sent to it after that.
        self._lock = threading.Lock()
        self._is_gone = False
        self._kill_at = self._lease_ends = math.inf
        self.leader: subprocess.Popen[bytes] = subprocess.Popen(
            ["/bin/sh", "-c", _START_ON_CUE, "tickwheel", *command],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            **options,
        )
        assert self.leader.stdin is not None
        self.stdin = self.leader.stdin

    @property
    def ending(self) -> str:
        """How the leader ended, in words."""
        code = self.leader.wait()
        if code >= 0:
            return f"exited with status {code}"
        with suppress(ValueError):
            return f"was killed by {signal.Signals(-code).name}"
        return f"was killed by signal {-code}"

    def has_followers(self) -> bool:
        """Whether the leader has started any process that is still running."""
        return any(_is_alive(pid) for pid in session_members(self.leader.pid) if pid != self.leader.pid)

    def begin(self) -> None:
        """Let the program start. Call `live_until` first."""
        with suppress(BrokenPipeError):
            self.stdin.write(b"\n")

    def live_until(self, lease_ends: float) -> None:
        with self._lock:
            self._lease_ends = lease_ends
            self._tell_guard()

    def terminate(self, grace_seconds: float, only_leader: bool = False) -> None:
        """Send TERM now, unless it has been sent, and KILL to the whole group once the grace has passed."""
        with self._lock:
            if self._kill_at == math.inf and only_leader:
                self.leader.terminate()
            elif self._kill_at == math.inf:
                self._signal(signal.SIGTERM)
                self._signal(signal.SIGCONT)  # a stopped process would never act on it
            self._kill_at = min(self._kill_at, time.monotonic() + grace_seconds)
            self._tell_guard()

    def wait_until_gone(self, seconds: float = math.inf, pause: Callable[[float], object] = time.sleep) -> bool:
        """Whether every process of the group ended in time."""
        deadline, poll_seconds = time.monotonic() + seconds, 0.001
        while self.leader.poll() is None or self._has_members():
            if time.monotonic() > deadline:
                return False
            if time.monotonic() > self._kill_at:
                self._signal(signal.SIGKILL)  # in case the guard has died
            pause(poll_seconds)
            poll_seconds = min(poll_seconds * 2, _LONGEST_POLL_SECONDS)
        with self._lock:
            if not self._is_gone:
                self._is_gone = True
                self._guard.forget(self.leader.pid)
        self.stdin.close()
        return True

    def kill(self) -> None:
        """Kill the group, and return once it has gone."""
        with self._lock:
            self._kill_at = -math.inf
        self.wait_until_gone()

    def _tell_guard(self) -> None:
        if not self._is_gone:
            self._guard.kill_at(self.leader.pid, min(self._lease_ends, self._kill_at))

    def _signal(self, number: int) -> None:
        if not self._is_gone:
            signal_session(self.leader.pid, number)

    def _has_members(self) -> bool:
        if self._is_gone:
            return False
        if any(map(_is_alive, session_members(self.leader.pid))):
            return True
        self._signal(signal.SIGKILL)  # for one that was born during the search
        return False


def _is_alive(pid: int) -> bool:
    # An orphan becomes the executor's child when the executor is a container's first process.
    with suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
    # Zombies stay for ever in a container whose first process reaps nothing.
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
