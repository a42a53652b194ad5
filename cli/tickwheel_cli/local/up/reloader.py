"""The executor of `tickwheel up --reload`, which is replaced whenever the app's files change.

A reload is a deploy in small. The old executor takes no more jobs and drains, while the new one starts beside it.
The old one is stopped even if the new code is broken, since its handlers' processes would import that code too.
"""

import os
import signal
import time
from pathlib import Path

from tickwheel.internal.runtime.discovery import RunningUp
from tickwheel.internal.runtime.health_server import listen_on
from tickwheel.internal.runtime.joint_health import has_started
from tickwheel.internal.runtime.siblings import Siblings
from tickwheel_cli.local.child import Child
from tickwheel_cli.local.ports import LOOPBACK
from tickwheel_cli.local.up.app_files import AppFiles
from tickwheel_cli.local.up.console import say
from tickwheel_cli.local.up.data_folder import DataFolder
from tickwheel_cli.local.up.options import UpOptions
from tickwheel_cli.local.up.services import EXECUTOR_STOP_SECONDS, service_child
from tickwheel_cli.output import escape
from tickwheel_cli.processes.supervisor import Supervisor
from tickwheel_executor.import_log import IMPORT_LOG_VARIABLE

_ASKING_SECONDS = 0.1


class Reloader:
    def __init__(self, up: RunningUp, options: UpOptions, folder: DataFolder) -> None:
        self._up = up
        self._options = options
        self._folder = folder
        self._files = AppFiles(options, folder)
        # An old and a new executor are alive together, so they share one socket for the metrics port.
        self._shared = listen_on(LOOPBACK, up.ports["executor"])
        self._kill_at: dict[Child, float] = {}
        self._start()

    @property
    def children(self) -> list[Child]:
        return [self._executor, *self._kill_at]

    @property
    def is_starting(self) -> bool:
        return self._supervisor is None and not self.has_failed

    def run_once(self) -> None:
        """Wait a moment for a save, and act on whatever has happened."""
        saves = self._files.saves()
        self._may_be_mended |= bool(saves.others)
        self._forget_drained()
        if saves.of_app:
            self._reload(saves.of_app)
        elif self._supervisor:
            self._supervisor.run_once(time.monotonic())
        elif not self.has_failed:
            self._follow_start()
        elif self._may_be_mended:
            say("trying the executor again")
            self._start()

    def close(self) -> None:
        self._files.close()
        self._shared.close()
        self._own.close()

    def _start(self) -> None:
        self._own = listen_on(LOOPBACK, 0)
        self._own_port = self._own.getsockname()[1]
        siblings = Siblings(1, {1: self._own_port}, self._own, self._shared)
        environment = siblings.environment | {IMPORT_LOG_VARIABLE: str(self._folder.import_log)}
        self._executor = service_child("executor", self._up, self._options, environment, siblings.descriptors)
        self._executor.start()
        # Only an executor that has once started is restarted when it dies.
        self._supervisor: Supervisor | None = None
        self.has_failed = False
        self._may_be_mended: bool = False

    def _follow_start(self) -> None:
        if not self._executor.running:
            say(f"the executor could not start: it {self._executor.ending}; jobs will wait until you save a fix")
            self.has_failed = True
            self._own.close()
        elif has_started(self._own_port, _ASKING_SECONDS):
            self._supervisor = Supervisor(say)
            self._supervisor.watch(self._executor, time.monotonic())

    def _reload(self, saved: list[Path]) -> None:
        more = f" and {len(saved) - 1} more" if len(saved) > 1 else ""
        say(f"{escape(os.path.relpath(saved[0]))}{more} changed; restarting the executor")
        self._executor.signal(signal.SIGTERM)
        self._kill_at[self._executor] = time.monotonic() + EXECUTOR_STOP_SECONDS
        self._own.close()
        self._start()

    def _forget_drained(self) -> None:
        for child, kill_at in list(self._kill_at.items()):
            if time.monotonic() > kill_at:
                child.kill()
            if not child.running:
                del self._kill_at[child]
                # The old executor may have held something that the new one needs, such as a port or a lock.
                self._may_be_mended |= self.has_failed
