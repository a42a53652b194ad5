"""The servers that DBOS and Temporal need, from conda-forge, on loopback."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from loadtest.harness.checks import BrokenRun
from tickwheel_cli.local import Child, free_port
from tickwheel_cli.local.conda import conda_prefix

_NOBODY = 65534
_SHARED_CACHE = "/var/cache/tickwheel"
_POSTGRES_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    # A commit does not wait for the disk, as a write to the other systems' Redis does not.
    "synchronous_commit": "off",
    "shared_buffers": "512MB",
}
_TEMPORAL_SETTINGS = {
    # A worker is then handed an activity in the reply to the task that asked for it.
    "system.enableActivityEagerExecution": "true",
    # These rate limits would otherwise hold back a burst.
    "frontend.rps": "100000",
    "frontend.namespaceRPS": "100000",
    "history.rps": "100000",
    "matching.rps": "100000",
    # With one worker, more partitions only add forwarding.
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
}


@contextmanager
def postgres(logs: Path) -> Iterator[str]:
    """Yield the URL of a new database."""
    # PostgreSQL must run as an ordinary user, who cannot read root's own cache.
    is_root = os.geteuid() == 0
    with patch.dict(os.environ, {"TICKWHEEL_CACHE_DIR": _SHARED_CACHE} if is_root else {}):
        prefix = conda_prefix("postgresql", "18.6", instead="leave DBOS out with --system")
    with tempfile.TemporaryDirectory(prefix="tickwheel-bench-") as folder:
        as_user = []
        if is_root:
            os.chown(folder, _NOBODY, _NOBODY)
            as_user = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        data, port = f"--pgdata={folder}/data", free_port()
        options = ["--username=bench", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8"]
        made = subprocess.run([*as_user, prefix / "bin/initdb", data, *options], cwd=folder, capture_output=True)
        if made.returncode:
            raise BrokenRun(f"initdb failed: {made.stderr.decode()}")
        settings = [f"--{name}={value}" for name, value in _POSTGRES_SETTINGS.items()]
        command = [*as_user, str(prefix / "bin/postgres"), "-D", f"{folder}/data", f"--port={port}", *settings]
        server = Child("postgres", command, cwd=folder, log_path=logs / "postgres.log")
        server.start()
        try:
            server.wait_until(lambda: "ready to accept connections" in server.log_tail(), 60)
            yield f"postgresql://bench@127.0.0.1:{port}/postgres"
        finally:
            # Unlike a kill, this signal has it end its backends and free its shared memory.
            server.signal(signal.SIGQUIT)
            server.stop()


@contextmanager
def temporal(logs: Path) -> Iterator[str]:
    """Yield the address of a new dev server, which keeps its state in memory."""
    program = conda_prefix("temporalio-cli", "1.7.0", instead="leave Temporal out with --system") / "bin/temporal"
    port = free_port()
    settings = [f"--dynamic-config-value={name}={value}" for name, value in _TEMPORAL_SETTINGS.items()]
    command = [str(program), "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}", *settings]
    # The server would otherwise report its version to its makers.
    env = {"PATH": os.environ["PATH"], "HOME": str(logs), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    server = Child("temporal", command, env=env, log_path=logs / "temporal.log")
    server.start()
    try:
        server.wait_until(lambda: f":{port}" in server.log_tail(), 60)
        yield f"127.0.0.1:{port}"
    finally:
        server.kill()
