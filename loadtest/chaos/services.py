"""The services under test, as real processes."""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import httpx
from prometheus_client.parser import text_string_to_metric_families

from loadtest.chaos.ledger import Gone, Leasing, Ledger, Trouble, now
from loadtest.chaos.proxy import Proxy
from loadtest.chaos.topologies import Servers
from loadtest.chaos.waiting import PATIENCE_SECONDS, wait_for
from tickwheel.internal.model.settings import Settings
from tickwheel_cli.local import Child, RedisServer, free_port

ROLES = ("planner", "dispatcher", "executor")
_ROOT = Path(__file__).parents[2]
_DEFAULT_LEASE_SECONDS = 30
_probe = httpx.Client(trust_env=False, timeout=2)


@dataclass(frozen=True)
class Setup:
    """`lease_seconds` of None leaves the services at their defaults. `code` goes first on their import path."""

    copies: tuple[int, int, int] = (2, 2, 2)
    lease_seconds: float | None = 4
    shards: int = Settings.shards
    wait_replicas: int = 0
    code: Sequence[Path] = ()


class Service:
    def __init__(self, name: str, arguments: list[str], env: dict[str, str], logs: Path, ledger: Ledger) -> None:
        self.name, self.role, self.port = name, arguments[0], free_port()
        self.redis_proxy: Proxy | None = None
        self.env = env
        self.started_at = 0.0
        self.should_run = False
        self._arguments = [*arguments, "--port", str(self.port)]
        self._ledger = ledger
        self.child = Child(name, [], env=env, cwd=logs, log_path=logs / f"{name}.log")

    def start(self, skew_seconds: int = 0) -> None:
        self.env["CHAOS_SKEW_SECONDS"] = str(skew_seconds)
        module = "loadtest.chaos.skewed" if skew_seconds else "tickwheel_cli"
        self.child.command = [sys.executable, "-m", module, *self._arguments]
        self.child.start()
        self.started_at, self.should_run = now(), True

    def kill(self) -> None:
        self.revive()
        self.should_run = False
        self.child.kill()
        self._ledger.note(Gone(self.child.pid, now()))

    def terminate(self) -> None:
        self.revive()
        self.should_run = False
        self.child.signal(signal.SIGTERM)
        try:
            if self.child.wait(PATIENCE_SECONDS):
                self._ledger.note(Trouble(f"{self.name} {self.child.ending} after SIGTERM", now()))
        except subprocess.TimeoutExpired:
            self._ledger.note(Trouble(f"{self.name} ignored SIGTERM", now()))
        self.kill()

    def revive(self) -> None:
        """Start it again if it has exited unasked, which is a violation."""
        if self.should_run and not self.child.running:
            what = self.child.with_log(f"{self.name} {self.child.ending}, unasked")
            self._ledger.note(Trouble(what, now()), Gone(self.child.pid, now()))
            self.start()

    def is_ready(self) -> bool:
        self.revive()
        try:
            return _probe.get(f"http://127.0.0.1:{self.port}/health/ready").status_code == 200
        except httpx.TransportError:
            return False

    def wait_until_ready(self) -> None:
        wait_for(self.is_ready, f"{self.name} to be ready")

    def metric(self, name: str, **labels: str) -> float:
        text = _probe.get(f"http://127.0.0.1:{self.port}/metrics", timeout=PATIENCE_SECONDS).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


class Services(ExitStack):
    """Starts them all in a namespace of their own. Each reaches a single Redis through a proxy of its own."""

    def __init__(self, servers: Servers, setup: Setup, directory: Path) -> None:
        super().__init__()
        self.servers, self.setup, self.ledgers = servers, setup, directory / "ledgers"
        self.ledger = Ledger(self.ledgers)
        self.callback(self.ledger.close)
        self.settings = Settings(
            redis_url=servers.redis.url,
            redis_wait_replicas=setup.wait_replicas,
            kafka_bootstrap=servers.kafka_bootstrap,
            namespace=f"chaos{secrets.token_hex(3)}",
            shards=setup.shards,
            partitions=setup.shards,
            admin_key=secrets.token_hex(16),
        )
        self.all = [
            self._describe(role, number, directory / "logs")
            for role, copies in zip(ROLES, setup.copies, strict=True)
            for number in range(1, copies + 1)
        ]

    def __enter__(self) -> Self:
        self.ledger.note(Leasing(self.setup.lease_seconds or _DEFAULT_LEASE_SECONDS))
        try:
            for service in self.all:
                self.callback(service.child.kill)
                service.start()
            self.wait_until_ready()
        except BaseException:
            self.close()
            raise
        return self

    def of(self, role: str) -> list[Service]:
        return [service for service in self.all if service.role == role]

    def wait_until_ready(self) -> None:
        for service in self.all:
            service.wait_until_ready()

    def _describe(self, role: str, number: int, logs: Path) -> Service:
        arguments = [role, "--app", "loadtest.chaos.handlers:app"] if role == "executor" else [role]
        if role == "executor" and self.setup.lease_seconds:
            # A drain is shorter than the long jobs, so that it releases some.
            arguments += ["--lease-seconds", str(self.setup.lease_seconds), "--drain-seconds", "0.5"]
            arguments += ["--concurrency", "500"]
        service = Service(f"{role}-{number}", arguments, self._environment(), logs, self.ledger)
        if isinstance(self.servers.redis, RedisServer):
            service.redis_proxy = self.enter_context(Proxy(self.servers.redis.port))
            service.env["TICKWHEEL_REDIS_URL"] = f"redis://{service.redis_proxy.address}"
        return service

    def _environment(self) -> dict[str, str]:
        """Return an environment with none of the caller's settings, which could name a real cluster."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(("TICKWHEEL_", "OTEL_"))}
        for name in ("redis_url", "redis_wait_replicas", "kafka_bootstrap", "namespace", "shards", "partitions"):
            env[f"TICKWHEEL_{name.upper()}"] = str(getattr(self.settings, name))
        if self.setup.lease_seconds:
            # This limit keeps retention at work too, so Redis restarts as quickly late in a run as early.
            env["TICKWHEEL_KEEP_FINISHED_JOBS"] = "50000"
        return env | {
            "TICKWHEEL_ADMIN_KEY": self.settings.admin_key,
            "PYTHONPATH": os.pathsep.join(map(str, [*self.setup.code, _ROOT])),
            "CHAOS_LEDGERS": str(self.ledgers),
        }
