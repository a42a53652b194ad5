"""The health and metrics of all of a service's processes, from whichever of them is asked."""

import asyncio
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

import msgpack
import orjson
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily, Metric

from tickwheel.internal.runtime.health import Answer, Health
from tickwheel.internal.runtime.metrics import READY
from tickwheel.internal.runtime.siblings import Siblings

LOOPBACK = "127.0.0.1"
# This fits within the second that a Kubernetes probe allows.
_CHECKS_SECONDS = 0.8
_METRICS_SECONDS = 2.0


class JointHealth(Health):
    """The health of several processes, which is ready only while all of them are.

    Each process's metrics carry its number, so none is lost in a sum.
    """

    asks_others = True

    def __init__(self, service: str, siblings: Siblings, metrics_key: str) -> None:
        super().__init__(service, metrics_key)
        self.loop: asyncio.AbstractEventLoop | None = None
        self._number = siblings.number
        self._others = {number: port for number, port in siblings.ports.items() if number != siblings.number}
        self._authorization = f"Bearer {metrics_key}"

    def answer_sibling(self, path: str, headers: Mapping[str, str]) -> Answer:
        if path == "/metrics":
            return self._refuse_scrape(headers) or Answer(200, "application/msgpack", _pack(REGISTRY.collect()))
        if path == "/responsive":
            self._wait_for_loop()
        return Answer(200, "application/json", orjson.dumps([self.is_ready(), self.checks()]))

    def reported_checks(self) -> dict[str, bool]:
        answers = self._ask_all("/checks", _CHECKS_SECONDS)
        duties, processes = dict[str, bool](), dict[str, bool]()
        for number, answer in answers.items():
            processes[f"process {number}"], checks = orjson.loads(answer) if answer else (False, {})
            duties |= {duty: is_well and duties.get(duty, True) for duty, is_well in checks.items()}
        return duties | processes

    def reported_metrics(self) -> Iterable[Metric]:
        """Prometheus needs each family in one piece, under one heading."""
        families: dict[str, Metric] = {}
        for number, answer in self._ask_all("/metrics", _METRICS_SECONDS).items():
            for name, meaning, kind, samples in msgpack.unpackb(answer or self._unready()):
                family = families.setdefault(name, Metric(name, meaning, kind))
                for sample_name, labels, value in samples:
                    family.add_sample(sample_name, labels | {"process": str(number)}, value)
        return families.values()

    def _wait_for_loop(self) -> None:
        has_turned = threading.Event()
        with suppress(RuntimeError):  # the loop has closed
            if self.loop is not None:
                self.loop.call_soon_threadsafe(has_turned.set)
                while not (self.runs_users_code() or has_turned.wait(1)):
                    pass

    def _ask_all(self, path: str, seconds: float) -> dict[int, bytes | None]:
        headers = {"authorization": self._authorization}
        with ThreadPoolExecutor(len(self._others) or 1) as threads:
            asked = {
                number: threads.submit(_ask, port, path, seconds, headers) for number, port in self._others.items()
            }
            answers: dict[int, bytes | None] = {self._number: self.answer_sibling(path, headers).body}
        return dict(sorted((answers | {number: each.result() for number, each in asked.items()}).items()))

    def _unready(self) -> bytes:
        """Return the one metric that is known of a process that does not answer: it is not ready."""
        [ready] = READY.describe()
        gauge = GaugeMetricFamily(ready.name, ready.documentation, labels=["role"])
        gauge.add_metric([self.service], 0)
        return _pack([gauge])


def has_started(port: int, seconds: float = _CHECKS_SECONDS) -> bool:
    """Return whether the process on this port has got past the steps that a mistake in its set-up would fail."""
    answer = _ask(port, "/checks", seconds, {})
    return answer is not None and "start" not in orjson.loads(answer)[1]


def is_responsive(port: int, seconds: float) -> bool:
    """Return whether the process on this port, and its event loop, answer in time. It need not be ready."""
    return _ask(port, "/responsive", seconds, {}) is not None


def _ask(port: int, path: str, seconds: float, headers: Mapping[str, str]) -> bytes | None:
    with suppress(OSError, HTTPException), closing(HTTPConnection(LOOPBACK, port, timeout=seconds)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().read()
    return None


def _pack(families: Iterable[Metric]) -> bytes:
    return msgpack.packb(
        [(each.name, each.documentation, each.type, [sample[:3] for sample in each.samples]) for each in families]
    )
