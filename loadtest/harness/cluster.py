"""Tickwheel under test, and the broker that it uses."""

import asyncio
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import httpx

from loadtest.harness.checks import BrokenRun
from loadtest.harness.flows import Flows
from loadtest.harness.recorder import PAD
from loadtest.harness.starts import sleep_until, wait_for
from loadtest.harness.system import Load, System
from tickwheel import Client, KafkaPublisher, Workflow
from tickwheel.internal.model.fields import format_utc
from tickwheel_cli.local import KafkaCluster, free_port

TICKWHEEL = "Tickwheel"
SERVICES = ("planner", "dispatcher", "executor")

_format_utc = lru_cache(maxsize=1)(format_utc)


@contextmanager
def kafka_broker(warmth: float = 1) -> Iterator[KafkaCluster]:
    """Yield a broker with the settings of `tickwheel up`. `warmth` scales the unmeasured work that it does first."""
    with tempfile.TemporaryDirectory(prefix="tickwheel-bench-") as directory:
        kafka = KafkaCluster(Path(directory), profile="full")
        kafka.start()
        try:
            if warmth:
                try:
                    _warm(kafka, warmth)
                except BrokenRun as error:
                    print(f"The run that warms the broker FAILED: {error}", file=sys.stderr)
            yield kafka
        finally:
            kafka.kill()


def _warm(kafka: KafkaCluster, warmth: float) -> None:
    """Run jobs until the broker has compiled its hot code, for large batches and for small.

    That takes tens of thousands of requests, which jobs on many keys make soonest.
    """
    with Tickwheel(1000, kafka) as system:
        system.warm_up(round(80_000 * warmth))
        for keys in (1000, 0):
            steady = Load(round(60_000 * warmth), per_second=2000, keys=keys)
            checker, numbers = system.expect_jobs(steady)
            system.submit(steady, numbers, round(time.time() * 1000))
            system.starts.take(checker)


def jobs(load: Load, numbers: range, first_ms: int, **fields: Any) -> Iterator[dict[str, Any]]:
    for index, n in enumerate(numbers):
        ms = first_ms + int(index * load.gap_ms)
        payload = {"n": n, "due": ms / 1000, "pad": PAD}
        job = {"type": load.type, "payload": payload, "scheduled_at": _format_utc(ms), **fields}
        if load.keys:
            job |= {"key": f"k{n % load.keys}", "overlap": "ordered"}
        if load.priorities:
            job["priority"] = 1 + n % load.priorities
        yield job


def workflow(flows: Flows, members: range) -> Workflow:
    flow = Workflow(flows.shape)
    for n in members:
        flow.add(f"m{n}", "member", {"n": n, "pad": PAD}, depends_on=[f"m{d}" for d in flows.dependencies(members, n)])
    return flow


class Tickwheel(System):
    """One of each service, with default settings but for the executor's concurrency and those in `settings`."""

    def __init__(self, concurrency: int, kafka: KafkaCluster, settings: Mapping[str, str] | None = None) -> None:
        super().__init__(TICKWHEEL, guessed_submit_rate=20_000)
        self._concurrency = concurrency
        self._kafka = kafka
        self._settings = settings or {}

    def submit(self, load: Load, numbers: range, first_ms: int) -> None:
        self.client.submit_many(jobs(load, numbers, first_ms))

    def submit_singly(self, numbers: range, gap_ms: float) -> None:
        began = time.time()
        for index, n in enumerate(numbers):
            sleep_until(began + index * gap_ms / 1000)
            self.client.submit("noop", {"n": n, "due": time.time(), "pad": PAD})

    async def publish_singly(self, numbers: range, gap_ms: float) -> None:
        """Do as `submit_singly` does, through the Kafka intake."""
        async with KafkaPublisher(self._kafka.bootstrap, namespace=self.env["TICKWHEEL_NAMESPACE"]) as publisher:
            began = time.time()
            for index, n in enumerate(numbers):
                await asyncio.sleep(began + index * gap_ms / 1000 - time.time())
                await publisher.submit("noop", {"n": n, "due": time.time(), "pad": PAD})

    def submit_flows(self, flows: Flows, numbers: range) -> None:
        workflows = (workflow(flows, members) for members in flows.split(numbers))
        if flows.count == 1:
            self.client.submit_workflow(next(workflows))
        else:
            self.client.submit_workflows(workflows)

    def submit_sleepers(self, load: Load, numbers: range, wake_at: float) -> None:
        """The jobs are due at once, so only their sleep can make them count as scheduled."""
        self.client.submit_many({"type": load.type, "payload": {"n": n, "due": wake_at, "pad": PAD}} for n in numbers)

    def settle(self) -> None:
        wait_for(lambda: not self.count_unrelayed_events(), 300, "the audit events to be relayed", pause=0.4)
        super().settle()

    def idle_shares(self, seconds: float) -> dict[str, float]:
        """Return the share of a core that each process uses while it is left alone."""
        self.settle()
        before, began = self.cpu_seconds(), time.monotonic()
        time.sleep(seconds)
        after, elapsed = self.cpu_seconds(), time.monotonic() - began
        return {name: (used - before[name]) / elapsed for name, used in after.items()}

    def count_jobs(self, status: str) -> int:
        return int(self.http.get("/jobs/stats").raise_for_status().json()[status])

    def count_unrelayed_events(self) -> int:
        return sum(shard["unrelayed_events"] for shard in self.http.get("/cluster").raise_for_status().json()["shards"])

    def add_executor(self, name: str, concurrency: int) -> None:
        arguments = ["--app", "loadtest.harness.handlers:app", "--concurrency", str(concurrency), "--tenant", "*"]
        self._wait_until_ready(name, self._launch(name, "executor", *arguments))

    def _start(self) -> None:
        self.api_key = secrets.token_hex(16)
        self.env |= {
            "TICKWHEEL_REDIS_URL": self.redis.url,
            "TICKWHEEL_KAFKA_BOOTSTRAP": self._kafka.bootstrap,
            "TICKWHEEL_NAMESPACE": f"bench-{secrets.token_hex(3)}",
            "TICKWHEEL_ADMIN_KEY": self.api_key,
            **self._settings,
        }
        self.processes["kafka"] = self._kafka.children
        self.url, dispatcher_url = self._launch("planner", "planner"), self._launch("dispatcher", "dispatcher")
        self.client = self._stack.enter_context(Client(url=self.url, api_key=self.api_key))
        headers = {"Authorization": f"Bearer {self.api_key}"}
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, trust_env=False, timeout=120)
        self._stack.enter_context(self.http)
        self._wait_until_ready("planner", self.url)
        self._wait_until_ready("dispatcher", dispatcher_url)
        self.http.put("/queues/default/config", json={}).raise_for_status()
        self.add_executor("executor", self._concurrency)

    def _launch(self, name: str, role: str, *arguments: str) -> str:
        port = free_port()
        self._spawn(name, [sys.executable, "-m", "tickwheel_cli", role, *arguments, "--port", str(port)])
        return f"http://127.0.0.1:{port}"

    def _wait_until_ready(self, name: str, url: str) -> None:
        self.processes[name][-1].wait_until(lambda: self._is_ready(url), 60)

    def _is_ready(self, url: str) -> bool:
        time.sleep(0.05)
        with suppress(httpx.TransportError):
            return self.http.get(f"{url}/health/ready").is_success
        return False
