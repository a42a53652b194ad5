"""The systems under test, each on a fresh append-only Redis."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psutil

from loadtest.starts import BrokenRun, Starts, Timings, wait_for
from tickwheel import Client
from tickwheel.timing import format_utc
from tickwheel_cli.local import Child, KafkaCluster, RedisServer, free_port

_HERE = Path(__file__).parent
PAD = "x" * 100


@contextmanager
def kafka_broker() -> Iterator[KafkaCluster]:
    """A broker with the settings of `tickwheel up`."""
    with tempfile.TemporaryDirectory() as directory, KafkaCluster(Path(directory), profile="full") as kafka:
        yield kafka


def wait_until_quiet() -> None:
    with suppress(BrokenRun):
        wait_for(lambda: psutil.cpu_percent(0.3) < 15, 10, "an idle machine")


class System:
    # How early a start may look before it counts as early.
    tolerance_ms = 0.0
    # A cautious guess, for choosing a lead by which every job is stored.
    submits_per_second = 16_000

    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.processes: dict[str, Child] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stack = stack
            self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.starts = Starts(self.directory / "starts")
            self.redis = stack.enter_context(RedisServer(self.directory / "redis"))
            self.processes["redis"] = self.redis.child
            self.env = {name: value for name, value in os.environ.items() if not name.startswith("TICKWHEEL_")}
            self.env |= {"BENCH_STARTS": str(self.starts.directory), "BENCH_REDIS_URL": self.redis.url}
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, count: int, lead_seconds: float, per_second: float | None = None, **fields: Any) -> Timings:
        """Submit jobs that fall due after the lead, at one instant or at a steady rate, and time their starts."""
        first_ms = round((time.time() + lead_seconds) * 1000)
        self.submit(count, first_ms, 1000 / per_second if per_second else 0, **fields)
        if time.time() > first_ms / 1000 - 0.2:
            raise BrokenRun(f"submitting took longer than the lead of {lead_seconds:g} s")
        time.sleep(first_ms / 1000 - 0.2 - time.time())
        before = self.cpu_seconds()
        timings = self.starts.take(count, tolerance_ms=self.tolerance_ms)
        self.cpu_us_per_job = {name: (used - before[name]) / count * 1e6 for name, used in self.cpu_seconds().items()}
        return timings

    def cpu_seconds(self) -> dict[str, float]:
        return {name: sum(psutil.Process(child.pid).cpu_times()[:2]) for name, child in self.processes.items()}

    def submit(self, count: int, first_ms: int, gap_ms: float, **fields: Any) -> None:
        raise NotImplementedError

    def _start(self) -> None:
        raise NotImplementedError

    def _spawn(self, name: str, command: list[str]) -> Child:
        child = Child(name, command, env=self.env, cwd=_HERE.parent, log_path=self.directory / f"{name}.log")
        self.processes[name] = child
        self._stack.callback(child.kill)
        child.start()
        return child


class BullMQ(System):
    """One worker, which deletes each job as it completes: its fastest set-up on two cores."""

    # Node's high-resolution clock drifts a little from the wall clock.
    tolerance_ms = 5.0
    submits_per_second = 6000
    _PEER = ("node", str(_HERE / "bullmq" / "peer.js"))

    def submit(self, count: int, first_ms: int, gap_ms: float, **fields: Any) -> None:
        plan = json.dumps({"count": count, "first_ms": first_ms, "gap_ms": gap_ms})
        subprocess.run([*self._PEER, "submit", plan], env=self.env, check=True, timeout=120)

    def _start(self) -> None:
        self._spawn("worker", [*self._PEER, "worker", str(self.concurrency)])


class Tickwheel(System):
    """One of each service, with default settings but for the executor's concurrency."""

    def __init__(self, concurrency: int, kafka: KafkaCluster) -> None:
        super().__init__(concurrency)
        self._kafka = kafka

    def submit(self, count: int, first_ms: int, gap_ms: float, **fields: Any) -> None:
        times = ((number, first_ms + int(number * gap_ms)) for number in range(count))
        self.client.submit_many(
            {
                "type": "noop",
                "payload": {"n": n, "due": ms / 1000, "pad": PAD},
                "scheduled_at": format_utc(ms),
                **fields,
            }
            for n, ms in times
        )

    def add_executor(self, name: str, concurrency: int) -> None:
        arguments = ["--app", "loadtest.handlers:app", "--concurrency", str(concurrency), "--tenant", "*"]
        self._wait_until_ready(name, self._launch(name, "executor", *arguments))

    def _start(self) -> None:
        key = secrets.token_hex(16)
        self.env |= {
            "TICKWHEEL_REDIS_URL": self.redis.url,
            "TICKWHEEL_KAFKA_BOOTSTRAP": self._kafka.bootstrap,
            "TICKWHEEL_NAMESPACE": f"bench-{secrets.token_hex(3)}",
            "TICKWHEEL_ADMIN_KEY": key,
        }
        self.processes["kafka"] = self._kafka.brokers[0].child
        self.url, dispatcher_url = self._launch("planner", "planner"), self._launch("dispatcher", "dispatcher")
        self.client = self._stack.enter_context(Client(url=self.url, api_key=key))
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, trust_env=False, timeout=120)
        self._stack.enter_context(self.http)
        self._wait_until_ready("planner", self.url)
        self._wait_until_ready("dispatcher", dispatcher_url)
        self.http.put("/queues/default/config", json={}).raise_for_status()
        self.add_executor("executor", self.concurrency)

    def _launch(self, name: str, role: str, *arguments: str) -> str:
        port = free_port()
        self._spawn(name, [sys.executable, "-m", "tickwheel_cli", role, *arguments, "--port", str(port)])
        return f"http://127.0.0.1:{port}"

    def _wait_until_ready(self, name: str, url: str) -> None:
        self.processes[name].wait_until(lambda: self._is_ready(url), 60)

    def _is_ready(self, url: str) -> bool:
        time.sleep(0.1)
        with suppress(httpx.TransportError):
            return self.http.get(f"{url}/health/ready").is_success
        return False
