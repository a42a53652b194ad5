"""A service that is forked from `fork_server.py`, and so skips its imports. It is a real process all the same."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_SERVER = Path(__file__).with_name("fork_server.py")
# A server holds one role's modules alone, so that a service has no import or metric that it would otherwise lack.
_MODULES = {
    "planner": ["tickwheel_planner.service"],
    "dispatcher": ["tickwheel_dispatcher.service"],
    "executor": ["tickwheel_executor.service", "tests.harness"],
}
# These are read after the imports. Any other variable might change what an import does, and gets a server of its own.
_READ_LATE = ("TICKWHEEL_", "LEDGER", "PYTEST_")
_servers = {}


class Forked:
    """As much of `subprocess.Popen` as `Child` uses."""

    def __init__(self, arguments, env, cwd, log_path):
        self._arguments = arguments
        self.returncode = None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(_server(arguments[0], env, log_path), [b"."], [theirs.fileno()])
            request = {"arguments": arguments, "env": env, "cwd": str(cwd), "log_path": str(log_path)}
            ours.sendall(json.dumps(request).encode() + b"\n")
            replies = ours.makefile()
        try:
            self.pid = int(replies.readline())
        except (OSError, ValueError):
            raise RuntimeError(f"the {arguments[0]} could not be forked: see {log_path}") from None
        self._waiter = threading.Thread(target=self._read_ending, args=[replies], daemon=True)
        self._waiter.start()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._waiter.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _read_ending(self, replies):
        with replies:
            self.returncode = int(replies.readline())


def _server(role, env, log_path):
    """The socket of a server for this role and environment. A failed import is told in the log of whoever asked."""
    env = {name: value for name, value in env.items() if not name.startswith(_READ_LATE)}
    key = role, frozenset(env.items())
    if key not in _servers or _servers[key][0].poll() is not None:
        ours, theirs = socket.socketpair()
        with theirs, log_path.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", _SERVER, str(theirs.fileno()), "tickwheel_cli.main", *_MODULES[role]],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        _servers[key] = process, ours
    return _servers[key][1]
