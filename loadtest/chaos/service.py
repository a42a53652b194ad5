"""One service or HTTP worker as a real process, and what a supervisor would do for it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.notes import Exited, Leasing, Stalled, Trouble
from loadtest.chaos.proxy import Proxy
from loadtest.chaos.waiting import PATIENCE_SECONDS, wait_for
from tickwheel_cli.local import Child

_probe = httpx.Client(trust_env=False, timeout=2)


class Service:
    """`lease` gives the last fields of `Leasing`, for a process that runs jobs. An HTTP worker has no `port`."""

    def __init__(self, role: str, number: int, port: int, env: dict[str, str], logs: Path, ledger: Ledger) -> None:
        self.name, self.role, self.port, self.env = f"{role}-{number}", role, port, env
        self.module, self.arguments = "tickwheel_cli", [role, "--port", str(port)]
        self.lease: tuple[float, bool] | None = None
        self.redis_proxy: Proxy | None = None
        self.started_at = 0.0
        self.should_run = False
        self._ledger = ledger
        self.child = Child(self.name, [], env=env, cwd=logs, log_path=logs / f"{self.name}.log")

    def start(self, skew_seconds: int = 0) -> None:
        self.env["CHAOS_SKEW_SECONDS"] = str(skew_seconds)
        module = "loadtest.chaos.skewed" if skew_seconds else self.module
        self.child.command = [sys.executable, "-m", module, *self.arguments]
        self.started_at, self.should_run = now(), True
        self.child.start()
        if self.lease:
            self._ledger.note(Leasing(self.child.pid, self.started_at, *self.lease))

    def kill(self) -> None:
        """Kill its process group. An executor's guard is not in that group, and lives to see it."""
        self.restart_if_exited()
        self.should_run = False
        self.child.kill()

    def terminate(self) -> None:
        # One that is still starting has no handler for the signal yet.
        self.wait_until_ready()
        self.should_run = False
        self.child.signal(signal.SIGTERM)
        try:
            if self.child.wait(PATIENCE_SECONDS):
                self._ledger.note(Trouble(self.child.with_log(f"{self.name} {self.child.ending} after SIGTERM"), now()))
        except subprocess.TimeoutExpired:
            self._ledger.note(Trouble(f"{self.name} ignored SIGTERM", now()))
        self.kill()

    @contextmanager
    def frozen(self, with_descendants: bool = False) -> Iterator[None]:
        """Freeze its process group. With its descendants too, it is as if their host were paused."""
        processes = [psutil.Process(self.child.pid)]
        os.killpg(self.child.pid, signal.SIGSTOP)
        since = now()
        if with_descendants:
            processes += processes[0].children(recursive=True)
        try:
            for process in processes[1:]:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            # A process that is killed as it wakes cannot note this itself.
            self._ledger.note(*(Stalled(process.pid, since, now()) for process in processes))
            for process in processes[1:]:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
            if self.child.running:
                os.killpg(self.child.pid, signal.SIGCONT)

    def restart_if_exited(self) -> None:
        """Start it again if it has exited unasked. The checker decides whether it had cause."""
        if self.should_run and (status := self.child.returncode) is not None:
            what = self.child.with_log(f"{self.name} {self.child.ending}, unasked")
            self._ledger.note(Exited(self.child.pid, status, now(), what))
            self.start()

    def is_ready(self) -> bool:
        self.restart_if_exited()
        try:
            return not self.port or _probe.get(f"http://127.0.0.1:{self.port}/health/ready").status_code == 200
        except httpx.TransportError:
            return False

    def wait_until_ready(self) -> None:
        wait_for(self.is_ready, f"{self.name} to be ready")

    def metric(self, name: str, **labels: str) -> float:
        """Return the sum of its samples, which is 0 while the service is not listening."""
        try:
            text = _probe.get(f"http://127.0.0.1:{self.port}/metrics", timeout=10).text
        except httpx.TransportError:
            return 0
        lines = "".join(line for line in text.splitlines(keepends=True) if line.startswith(name))
        samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
