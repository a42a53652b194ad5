"""The services under test, and how they are set up."""

import json
import os
import secrets
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from loadtest.chaos import http_worker
from loadtest.chaos.ledger import Ledger
from loadtest.chaos.proxy import Proxy
from loadtest.chaos.service import Service
from loadtest.chaos.timers import DEFAULT_LEASE_SECONDS, STOCK, Timers
from loadtest.chaos.topologies import Servers
from tickwheel.internal.model.settings import Settings
from tickwheel_cli.local import RedisServer, free_port

ROLES = ("planner", "dispatcher", "executor")
_ROOT = Path(__file__).parents[2]
_LAST_RELEASE_LEASE_SECONDS = 30


@dataclass(frozen=True)
class Setup:
    """By default, no setting is changed. `copies` counts each of `ROLES`, and `code` goes first on their import path.

    Given the import path of the `last_release`, the services start on that.
    """

    copies: tuple[int, int, int] = (2, 2, 2)
    timers: Timers = STOCK
    http_workers: int = 0
    shards: int | None = None
    wait_replicas: int | None = None
    has_journal: bool = False
    code: Sequence[Path] = ()
    last_release: Sequence[Path] = ()


class Services(ExitStack):
    """Starts them all in a namespace of their own. Each reaches a single Redis through a proxy of its own."""

    def __init__(self, servers: Servers, setup: Setup, directory: Path) -> None:
        super().__init__()
        self.servers, self.setup, self._directory = servers, setup, directory
        self.ledger = Ledger(directory / "ledgers")
        self.callback(self.ledger.close)
        self.namespace, self.admin_key = f"chaos{secrets.token_hex(3)}", secrets.token_hex(16)
        self.shards, self.partitions = setup.shards or Settings.shards, setup.shards or Settings.partitions
        self.all = [
            self._service(role, number)
            for role, copies in zip(ROLES, setup.copies, strict=True)
            for number in range(1, copies + 1)
        ]
        self.http_workers = [self._http_worker(number) for number in range(1, setup.http_workers + 1)]

    def __enter__(self) -> Self:
        try:
            for service in [*self.all, *self.http_workers]:
                self.callback(service.child.kill)
                service.start()
            self.wait_until_ready()
        except BaseException:
            self.close()
            raise
        return self

    def of(self, role: str) -> list[Service]:
        return [service for service in [*self.all, *self.http_workers] if service.role == role]

    def wait_until_ready(self) -> None:
        for service in self.all:
            service.wait_until_ready()

    def restart_exited(self) -> None:
        for service in [*self.all, *self.http_workers]:
            service.restart_if_exited()

    def choose_release(self, service: Service, is_last_release: bool) -> None:
        """Choose the code that the service runs from its next start."""
        code = self.setup.last_release if is_last_release else self.setup.code
        service.env["PYTHONPATH"] = os.pathsep.join(map(str, [*code, _ROOT]))
        if service.role == "executor":
            # Only today's default lets a job with no key run on past its lease.
            fixed = self.setup.timers.lease_seconds or (_LAST_RELEASE_LEASE_SECONDS if is_last_release else None)
            service.lease = fixed or DEFAULT_LEASE_SECONDS, fixed is None

    def _service(self, role: str, number: int) -> Service:
        service = Service(role, number, free_port(), self._environment(), self._directory / "logs", self.ledger)
        if role == "executor":
            service.arguments += ["--app", "loadtest.chaos.handlers:app", "--config", str(self._write_config())]
            if lease_seconds := self.setup.timers.lease_seconds:
                service.arguments += ["--lease-seconds", str(lease_seconds), "--drain-seconds", "0.5"]
        if isinstance(self.servers.redis, RedisServer):
            service.redis_proxy = self.enter_context(Proxy(self.servers.redis.port))
            service.env["TICKWHEEL_REDIS_URL"] = f"redis://{service.redis_proxy.address}"
        self.choose_release(service, is_last_release=bool(self.setup.last_release))
        return service

    def _http_worker(self, number: int) -> Service:
        worker = Service("worker", number, 0, self._environment(), self._directory / "logs", self.ledger)
        worker.module, worker.arguments = (
            http_worker.__name__,
            [str(each.port) for each in self.all[: self.setup.copies[0]]],
        )
        worker.lease = http_worker.LEASE_SECONDS, False
        self.choose_release(worker, is_last_release=False)
        return worker

    def _write_config(self) -> Path:
        handlers = {"command": {"command": [sys.executable, "-m", "loadtest.chaos.command"]}}
        (path := self._directory / "handlers.yaml").write_text(json.dumps({"handlers": handlers}))
        return path

    def _environment(self) -> dict[str, str]:
        """Return an environment with none of the caller's settings, which could name a real cluster."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(("TICKWHEEL_", "OTEL_"))}
        settings = {
            "REDIS_URL": self.servers.redis.url,
            "KAFKA_BOOTSTRAP": self.servers.kafka_bootstrap,
            "NAMESPACE": self.namespace,
            "ADMIN_KEY": self.admin_key,
            "REDIS_WAIT_REPLICAS": self.setup.wait_replicas,
            "JOURNAL": 1 if self.setup.has_journal else None,
            "SHARDS": self.setup.shards,
            "PARTITIONS": self.setup.shards,
        }
        env |= {f"TICKWHEEL_{name}": str(value) for name, value in settings.items() if value is not None}
        return env | {"CHAOS_LEDGERS": str(self.ledger.directory), "CHAOS_SUPERVISOR_PID": str(os.getpid())}
