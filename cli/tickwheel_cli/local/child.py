"""A child process that cannot outlive its parent.

Each child has a guard: a shell that reads a pipe whose writing end only the parent holds. However the parent ends, the
kernel closes the pipe, and the guard kills the child's process group. Linux's parent-death signal would not do: it
fires when the spawning *thread* ends, and macOS has none.
"""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tickwheel.errors import SetupError

_GUARD = 'read group || exit; read _; kill -s KILL -- "-$group"'
# The child tells the guard its own pid before it becomes the program, so there is no unguarded moment.
_LAUNCHER = 'echo $$ >&0; exec "$@" </dev/null'

_POLL_SECONDS = 0.02
_TAIL_BYTES = 16_384


class Child:
    """A program in a session of its own. It can be started again after it has ended.

    As in `subprocess`, `env` is the whole environment. Output is appended to `log_path`, or else shares the parent's.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        log_path: str | Path | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.command = list(command)
        self.env = env
        self.cwd = cwd
        self.log_path = None if log_path is None else Path(log_path)
        self._pass_fds = pass_fds
        self._process: subprocess.Popen[bytes] | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._guard_lock = threading.Lock()

    @property
    def pid(self) -> int:
        """The program's own pid, in its latest run."""
        return self._latest_run().pid

    @property
    def running(self) -> bool:
        return self._process is not None and self.returncode is None

    @property
    def returncode(self) -> int | None:
        """How the latest run ended: its exit status, or minus the signal that killed it."""
        if self._process is None or self._process.poll() is None:
            return None
        self._release_guard()
        return self._process.returncode

    @property
    def ending(self) -> str:
        """How the latest run ended, in words."""
        code = self.returncode
        if code is None:
            return "has not ended"
        return f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"

    def start(self) -> None:
        """Start the program, unless it is running."""
        if self.running:
            return
        with self._guard_lock, ExitStack() as stack:
            log = None
            if self.log_path is not None:
                self.log_path.parent.mkdir(parents=True, exist_ok=True)
                log = stack.enter_context(self.log_path.open("ab"))
            self._process = None
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _LAUNCHER, self.name, *self.command],
                stdin=self._guard.stdin,
                stdout=log,
                stderr=log,
                env=self.env,
                cwd=self.cwd,
                pass_fds=self._pass_fds,
                start_new_session=True,
            )

    def signal(self, signal_number: int) -> None:
        """Signal the program alone, if it is running."""
        if self._process is not None:
            self._process.send_signal(signal_number)

    def kill(self) -> None:
        """Kill the program and its process group, and return once it has gone."""
        if self.running:
            with suppress(ProcessLookupError, PermissionError):  # macOS answers EPERM for a group of zombies
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def wait(self, timeout: float | None = None) -> int:
        """Return the program's `returncode` once it ends, or raise `subprocess.TimeoutExpired`."""
        code = self._latest_run().wait(timeout)
        self._release_guard()
        return code

    def stop(self, timeout: float = 10) -> None:
        """Ask the program to stop, and kill it if it has not within `timeout` seconds."""
        stop_together([self], timeout)

    def wait_until(self, is_ready: Callable[[], bool], timeout: float) -> None:
        """Wait for the program to be ready; raise `SetupError` if it ends or runs out of time first."""
        deadline = time.monotonic() + timeout
        while self.running:
            if is_ready():
                return
            if time.monotonic() > deadline:
                raise SetupError(self.with_log(f"{self.name} was not ready after {timeout:g} s"))
            time.sleep(_POLL_SECONDS)
        raise SetupError(self.with_log(f"{self.name} {self.ending} before it was ready"))

    def log_tail(self, lines: int = 20) -> str:
        """Return the end of the log, which is empty when there is none."""
        if self.log_path is None or not self.log_path.exists():
            return ""
        with self.log_path.open("rb") as log:
            log.seek(max(0, self.log_path.stat().st_size - _TAIL_BYTES))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-lines:])

    def with_log(self, message: str) -> str:
        """Add the end of the log to a message about this child."""
        tail = self.log_tail()
        return f"{message}; the end of {self.log_path}:\n{tail}" if tail else message

    def _latest_run(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise RuntimeError(f"{self.name} has not been started")
        return self._process

    def _release_guard(self) -> None:
        """Close the guard's pipe, so that it kills whatever the ended program left in its group."""
        with self._guard_lock:
            if self._guard is not None and self._latest_run().returncode is not None:
                self._guard.communicate()
                self._guard = None


def stop_together(children: Sequence[Child], timeout: float = 10) -> None:
    """Ask all the children to stop at once, and kill those that have not within `timeout` seconds."""
    running = [child for child in children if child.running]
    for child in running:
        child.signal(signal.SIGTERM)
        child.signal(signal.SIGCONT)  # a frozen process would never act on the request
    deadline = time.monotonic() + timeout
    for child in running:
        try:
            child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.kill()
