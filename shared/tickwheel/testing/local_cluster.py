"""Running `tickwheel up` for the length of some tests."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tickwheel.client.blocking import Client
from tickwheel.errors import SetupError

_POLL_SECONDS = 0.05
_STOPPING_SECONDS = 60
# The watchdog stops `up` when its own input closes, which happens however the tests end, even by SIGKILL.
_WATCHDOG = 'read -r _; kill "$0"'


class LocalCluster:
    """A real cluster on a free port, with data of its own, for as long as the `with` block lasts.

    `app`, `config` and `queues` are `tickwheel up`'s options, and are found from `cwd`. `env` is added to the
    environment. The first start on a machine downloads Kafka, which `start_seconds` allows for.
    """

    url: str
    client: Client

    def __init__(
        self,
        app: str | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        queues: Sequence[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        start_seconds: float = 600,
    ) -> None:
        self._arguments = ["--app", app] if app else []
        self._arguments += ["--config", os.fspath(config)] if config else []
        self._arguments += [word for queue in queues for word in ("--queue", queue)]
        self._cwd = cwd
        self._env = {"TICKWHEEL_ADMIN_KEY": f"tw_{secrets.token_hex(24)}", **(env or {})}
        self._start_seconds = start_seconds
        self._stack = ExitStack()
        self._log_path: Path | None = None
        self._final_log = ""
        self.api_key = self._env["TICKWHEEL_ADMIN_KEY"]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tickwheel-")))
            self._log_path = directory / "log"
            self._log_path.touch()
            stack.callback(self._keep_log)
            up = self._launch(directory, self._log_path, stack)
            self._wait_until_ready(up, directory)
            self.client = stack.enter_context(Client(url=self.url, api_key=self.api_key))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def log(self) -> str:
        """All that the services and handlers have printed."""
        return self._log_path.read_text(errors="replace") if self._log_path else self._final_log

    def _launch(self, directory: Path, log_path: Path, stack: ExitStack) -> subprocess.Popen[bytes]:
        port = _free_port()
        self.url = f"http://127.0.0.1:{port}"
        environment = os.environ | {
            # If the environment names servers, the tests must not meet the jobs that are already there.
            "TICKWHEEL_NAMESPACE": f"test-{secrets.token_hex(4)}",
            "TICKWHEEL_LOG_FORMAT": "text",
            **self._env,
            "TICKWHEEL_STATE_DIR": str(directory / "state"),
        }
        command = [sys.executable, "-m", "tickwheel_cli", "up", "--port", str(port), "--data-dir", f"{directory}/data"]
        with log_path.open("ab") as log:
            up = subprocess.Popen(
                [*command, *self._arguments],
                cwd=self._cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        stack.callback(_stop, up)
        watchdog = ["/bin/sh", "-c", _WATCHDOG, str(up.pid)]
        stack.callback(stack.enter_context(subprocess.Popen(watchdog, stdin=subprocess.PIPE, process_group=0)).kill)
        return up

    def _wait_until_ready(self, up: subprocess.Popen[bytes], directory: Path) -> None:
        deadline = time.monotonic() + self._start_seconds
        # `up` announces itself once every service is ready.
        while not any(directory.glob("state/up-*.json")):
            if up.poll() is not None:
                raise SetupError(f"the local cluster could not start:\n{self.log}")
            if time.monotonic() > deadline:
                raise SetupError(f"the local cluster was not ready after {self._start_seconds:g} s:\n{self.log}")
            time.sleep(_POLL_SECONDS)

    def _keep_log(self) -> None:
        self._final_log, self._log_path = self.log, None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _stop(up: subprocess.Popen[bytes]) -> None:
    """Signal `up` twice. The second signal ends jobs that are still running, which no test is waiting for."""
    for seconds in (5, _STOPPING_SECONDS):
        up.terminate()
        try:
            up.wait(seconds)
        except subprocess.TimeoutExpired:
            continue
        return
    up.kill()
    up.wait()
