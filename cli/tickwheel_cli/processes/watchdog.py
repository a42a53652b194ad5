"""Noticing a child that hangs: one that is frozen, or whose event loop no longer turns."""

import threading
import time

from tickwheel.internal.runtime.joint_health import has_started, is_responsive
from tickwheel_cli.local.child import Child

# One miss is not enough, because it may be the parent that was frozen, as when a laptop sleeps.
_MISSES = 5


class Watchdog:
    """Watches a child that has started. It asks from a thread, so that the parent still sees a death at once."""

    def __init__(self, child: Child, port: int, hung_seconds: float) -> None:
        self.child = child
        self._port = port
        self._step_seconds = hung_seconds / _MISSES
        self._pid: int | None = child.pid
        self._hung_pid: int | None = None
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def is_hung(self) -> bool:
        self._pid = self.child.pid if self.child.running else None
        return self._pid is not None and self._pid == self._hung_pid

    def _watch(self) -> None:
        self._watch_run(self._pid)
        while True:
            # Loading an app may take any time, so a later run is watched only once it has started too.
            if (pid := self._pid) is not None and has_started(self._port):
                self._watch_run(pid)
            time.sleep(self._step_seconds / 10)

    def _watch_run(self, pid: int | None) -> None:
        misses = 0
        while pid is not None and pid == self._pid:
            asked = time.monotonic()
            misses = 0 if is_responsive(self._port, self._step_seconds) else misses + 1
            if misses >= _MISSES:
                self._hung_pid = pid
            time.sleep(max(0, asked + self._step_seconds - time.monotonic()))
