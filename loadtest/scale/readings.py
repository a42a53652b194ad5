"""Timing answers, and putting lateness into words."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from loadtest.harness.cluster import Tickwheel
from loadtest.harness.starts import Timings


def slowest_answers(system: Tickwheel, paths: list[str]) -> Iterator[str]:
    def get(path: str) -> None:
        system.http.get(path).raise_for_status()

    for path in paths:
        times = [milliseconds(partial(get, path)) for _ in range(5)]
        yield f"GET {path.removeprefix(system.url)}: slowest of five {max(times):.0f} ms"


def milliseconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000


def lateness(timings: Timings) -> str:
    median_ms, p99_ms, most_ms = timings.percentile(0.5), timings.percentile(0.99), timings.percentile(1)
    return f"lateness median {median_ms:.0f} ms, 99th percentile {p99_ms:.0f} ms, worst {most_ms:.0f} ms"
