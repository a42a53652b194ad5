"""The health and metrics of all of a service's processes, from whichever of them is asked."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from copy import copy
from http.client import HTTPConnection, HTTPException

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tickwheel.internal.runtime.health import Answer, Health
from tickwheel.internal.runtime.metrics import READY
from tickwheel.internal.runtime.siblings import Siblings

LOOPBACK = "127.0.0.1"
# This fits within the second that a Kubernetes probe allows.
_CHECKS_SECONDS = 0.8
_METRICS_SECONDS = 2.0
_FAMILY_START = re.compile(rb"^(?=# HELP )", re.MULTILINE)


class JointHealth(Health):
    """The health of several processes, which is ready only while all of them are.

    Each process's metrics carry its number, so none is lost in a sum.
    """

    asks_others = True

    def __init__(self, service: str, siblings: Siblings) -> None:
        super().__init__(service)
        self._number = siblings.number
        self._others = {number: port for number, port in siblings.ports.items() if number != siblings.number}

    def answer_sibling(self, path: str) -> Answer:
        if path == "/metrics":
            return Answer(200, CONTENT_TYPE_LATEST, generate_latest(_Numbered(REGISTRY.collect(), self._number)))
        return Answer(200, "application/json", orjson.dumps([self.is_ready(), self.checks()]))

    def reported_checks(self) -> dict[str, bool]:
        answers = self._ask_all("/checks", _CHECKS_SECONDS)
        duties, processes = dict[str, bool](), dict[str, bool]()
        for number, answer in answers.items():
            processes[f"process {number}"], checks = orjson.loads(answer) if answer else (False, {})
            duties |= {duty: is_well and duties.get(duty, True) for duty, is_well in checks.items()}
        return duties | processes

    def reported_metrics(self) -> bytes:
        answers = self._ask_all("/metrics", _METRICS_SECONDS)
        return _merge(answer or self._unready(number) for number, answer in answers.items())

    def _ask_all(self, path: str, seconds: float) -> dict[int, bytes | None]:
        with ThreadPoolExecutor(len(self._others)) as threads:
            asked = {number: threads.submit(_ask, port, path, seconds) for number, port in self._others.items()}
            answers: dict[int, bytes | None] = {self._number: self.answer_sibling(path).body}
        return dict(sorted((answers | {number: each.result() for number, each in asked.items()}).items()))

    def _unready(self, number: int) -> bytes:
        """Return the one metric that is known of a process that does not answer: it is not ready."""
        [ready] = READY.describe()
        gauge = GaugeMetricFamily(ready.name, ready.documentation, labels=["role"])
        gauge.add_metric([self.service], 0)
        return generate_latest(_Numbered([gauge], number))


def has_started(port: int) -> bool:
    """Return whether the process on this port has got past the steps that a mistake in its set-up would fail."""
    answer = _ask(port, "/checks", _CHECKS_SECONDS)
    return answer is not None and "start" not in orjson.loads(answer)[1]


def _ask(port: int, path: str, seconds: float) -> bytes | None:
    with suppress(OSError, HTTPException), closing(HTTPConnection(LOOPBACK, port, timeout=seconds)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()
    return None


class _Numbered(Collector):
    def __init__(self, families: Iterable[Metric], number: int) -> None:
        self._families = families
        self._label = {"process": str(number)}

    def collect(self) -> Iterable[Metric]:
        for family in map(copy, self._families):
            family.samples = [sample._replace(labels=sample.labels | self._label) for sample in family.samples]
            yield family


def _merge(expositions: Iterable[bytes]) -> bytes:
    """Join the processes' metrics. Prometheus needs each family in one piece, under one heading."""
    families: dict[bytes, list[bytes]] = {}
    for exposition in expositions:
        for family in _FAMILY_START.split(exposition)[1:]:
            meaning, kind, samples = family.split(b"\n", 2)
            families.setdefault(kind, [meaning, b"\n", kind, b"\n"]).append(samples)
    return b"".join(part for parts in families.values() for part in parts)
