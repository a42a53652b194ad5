"""The executor's end of its guard process, which can act when the executor is dead or frozen."""

import logging
import math
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Literal

from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.runners.descendants import freeze_descendants, mark_descendants
from tickwheel_executor.runners.guard_main import kill_session

log = logging.getLogger(__name__)

_SCRIPT = Path(__file__).with_name("guard_main.py")
_STAND_IN = "tickwheel_executor.stand_in"
_ALIVE_SECONDS = 0.5
# This leaves the stand-in time to start before a short lease ends.
_SILENCE_SECONDS = 3.0


class Guard:
    """One process for the whole executor, which outlives it to end its descendants and hand on its jobs.

    Any thread may call it.
    """

    def __init__(self, executor_id: str, terms: LeaseTerms) -> None:
        self._stand_in = [sys.executable, "-P", "-m", _STAND_IN, executor_id, str(os.getpid())]
        self._silence_seconds = _SILENCE_SECONDS if terms.keyless_seconds else math.inf
        self._on_exit = "exit\n"
        self._noted_at, self._kill_at = -math.inf, math.inf
        self._lock = threading.Lock()
        self._deadlines: dict[int, float] = {}
        self._process: subprocess.Popen[bytes] | None = None
        # The guard takes this pipe's closing for the executor's death. Python would close a file object sooner.
        self._pipe = -1

    def keep_running(self) -> None:
        """Start the process, or start it again if it has died."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()

    def kill_at(self, group: int, deadline: float) -> None:
        """Have a process group killed at a time, by `time.monotonic`, in place of any given before."""
        with self._lock:
            self._deadlines[group] = deadline
            self._send(f"group {group} {deadline}\n")

    def forget(self, group: int) -> None:
        with self._lock:
            self._deadlines.pop(group, None)
            self._send(f"forget {group}\n")

    def note_alive(self, kill_at: float) -> None:
        """Say that leases are being kept, and have the executor killed at a time unless it says so again before."""
        if kill_at != self._kill_at or time.monotonic() > self._noted_at + _ALIVE_SECONDS:
            with self._lock:
                self._noted_at, self._kill_at = time.monotonic(), kill_at
                self._send(f"alive {self._noted_at + self._silence_seconds} {kill_at}\n")

    def on_exit(self, outcome: Literal["lost", "released"] | None) -> None:
        """Set the outcome that is recorded for any job that the executor leaves behind."""
        with self._lock:
            self._on_exit = f"exit {outcome or ''}\n"
            self._send(self._on_exit)

    def kill_groups(self) -> None:
        """Kill every command and worker that is left."""
        with self._lock:
            for group in self._deadlines:
                kill_session(group)

    def freeze_descendants(self) -> None:
        """Keep them from doing any more, until the executor has gone and the guard kills them."""
        with self._lock:
            freeze_descendants(mark_descendants(), spared=[self._process.pid] if self._process else [])

    def _send(self, line: str) -> None:
        try:
            self._start() if self._process is None else self._write(line)
        except BrokenPipeError:
            self._start()

    def _start(self) -> None:
        if self._process is not None:
            log.warning("the guard process has died; starting another")
            self._process.wait()
        self._process = None
        guards_end, pipe = os.pipe()
        if self._pipe >= 0:
            os.close(self._pipe)
        self._pipe = pipe
        try:
            self._process = subprocess.Popen(
                # Without site-packages it starts at once, and takes little memory.
                [sys.executable, "-E", "-S", _SCRIPT, str(os.getpid()), str(mark_descendants()), *self._stand_in],
                stdin=guards_end,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        finally:
            os.close(guards_end)
        self._write(self._on_exit)
        for group, deadline in self._deadlines.items():
            self._write(f"group {group} {deadline}\n")

    def _write(self, line: str) -> None:
        os.write(self._pipe, line.encode())
