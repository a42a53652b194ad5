"""Tickwheel against itself: whether a great many of one thing slows another."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Any

import click

from loadtest.starts import Timings, wait_for
from loadtest.systems import PAD, Tickwheel, kafka_broker, wait_until_quiet
from tickwheel import Client
from tickwheel.timing import format_utc
from tickwheel_cli.local import KafkaCluster

_MILLION = 1_000_000
_SERVICES = ("planner", "dispatcher", "executor")


def herd(kafka: KafkaCluster) -> Iterator[str]:
    """100,000 schedules that share the top of a minute, against a plain burst of as many jobs."""
    count = 100_000
    with Tickwheel(1000, kafka) as system:
        system.run(count, lead_seconds=10)  # or the plain burst would pay for warming the broker up
        _wait_until_relayed(system)
        plain = system.run(count, lead_seconds=10)
        top_ms = math.ceil((time.time() + 50) / 60) * 60_000
        every_minute = {"type": "occurrence", "cron_expression": "* * * * *", "starts_at": format_utc(top_ms)}
        system.client.put_schedules(
            {"name": f"herd-{n}", "payload_template": {"n": n, "pad": PAD}, **every_minute} for n in range(count)
        )
        occurrences = system.starts.take(count)
    ratio = occurrences.seconds / plain.seconds
    yield f"plain burst {plain.seconds:.2f} s; schedules {occurrences.seconds:.2f} s; ratio {ratio:.2f}"


def idle(kafka: KafkaCluster) -> Iterator[str]:
    """A million schedules that are not due for hours: the services' CPU, and the lateness of other jobs."""
    hour = _distant_hour()
    with Tickwheel(500, kafka) as system:
        system.run(30_000, lead_seconds=4)
        yield f"no schedules: {_idle_share(system)}; {_lateness(_canary(system))}"
        system.client.put_schedules(
            {"name": f"idle-{n}", "type": "occurrence", "cron_expression": f"{n % 60} {hour} * * *"}
            for n in range(_MILLION)
        )
        yield f"a million schedules: {_idle_share(system)}; {_lateness(_canary(system))}"
        yield from _slowest_answers(system, ["/schedules", "/schedules/idle-7", "/overview", "/forecast"])


def million(kafka: KafkaCluster) -> Iterator[str]:
    """A million jobs waiting on one key: the speed of other keys, and of looking at jobs."""
    with Tickwheel(500, kafka) as system:
        system.run(30_000, lead_seconds=4)
        before = _other_keys(system)
        hot = {"type": "noop", "key": "hot", "overlap": "ordered", "queue_name": "unserved"}
        ids = system.client.submit_many({**hot, "payload": {"n": n, "pad": PAD}} for n in range(_MILLION))
        wait_for(lambda: system.http.get("/jobs/stats").json()["scheduled"] == 0, 300, "the waiters to fall due")
        hour = _distant_hour()
        later = datetime.now(UTC) + timedelta(minutes=30)
        system.client.submit_many(
            {"type": "noop", "scheduled_at": later + timedelta(seconds=n / 10)} for n in range(100_000)
        )
        system.client.put_schedules(
            {"name": f"daily-{n}", "type": "noop", "cron_expression": f"{n % 60} {hour} * * *"} for n in range(100)
        )
        after = _other_keys(system)
        yield f"other keys: {before:,.0f} starts a second, then {after:,.0f}; ratio {after / before:.2f}"

        paths = [
            "/jobs",
            "/jobs?offset=10000",
            "/jobs?status=scheduled&offset=10000",
            "/jobs?job_type=none",
            "/jobs/stats",
        ]
        paths += [f"/jobs/{ids[500_000]}{part}" for part in ("", "/history", "/attempts", "/explain")]
        paths += ["/jobs/dlq", "/keys", "/keys/hot", "/queues", "/queues/unserved/stats", "/workers", "/cluster"]
        paths += ["/schedules", "/schedules/daily-7/history", "/overview", "/forecast", "/reports/reliability"]
        paths += [f"{system.url}/dashboard/{page}" for page in ("schedules?limit=25", "schedules/daily-7", "queues")]
        paths += ["/schedules/daily-7/explain"]
        with ThreadPoolExecutor(1) as thread:
            canary = thread.submit(system.run, 1500, 1, 100)
            time.sleep(1)
            yield from _slowest_answers(system, paths)
            cancels = [_milliseconds(lambda id=id: system.client.cancel(id)) for id in ids[1000:1005]]  # type: ignore[misc]
            yield f"cancel: slowest {max(cancels):.0f} ms"
            yield f"100 jobs a second meanwhile: {_lateness(canary.result())}"


def neighbours(kafka: KafkaCluster) -> Iterator[str]:
    """One tenant's 100,000 jobs, half of them failing, beside another tenant's job a second."""
    with Tickwheel(100, kafka) as system:
        system.http.post("/tenants", json={"name": "small"}).raise_for_status()
        key = system.http.post("/tenants/small/api-keys", json={"role": "write"}).json()["key"]
        with Client(url=system.url, api_key=key) as small:
            small.wait(small.submit("half-fail", {"n": 0}))
            first_ms = round((time.time() + 8) * 1000)
            system.submit(100_000, first_ms, 0, type="half-fail", backoff={"kind": "fixed", "delay_seconds": 1})
            time.sleep(max(0, first_ms / 1000 - time.time()))
            for n in range(20):
                small.submit("noop", {"n": n, "due": time.time()})
                time.sleep(1)
        yield f"the small tenant, from submit to start: {_lateness(system.starts.take(20))}"


def rescue(kafka: KafkaCluster) -> Iterator[str]:
    """Jobs on the partitions of a full executor, with an idle one beside it."""
    with Tickwheel(1, kafka) as system:
        system.add_executor("idle executor", 500)
        yield _lateness(system.run(200, lead_seconds=2, per_second=50, type="hold"))


def _distant_hour() -> int:
    return (datetime.now(UTC).hour + 12) % 24


def _canary(system: Tickwheel) -> Timings:
    _wait_until_relayed(system)
    wait_until_quiet()
    return system.run(5000, lead_seconds=2, per_second=1000)


def _other_keys(system: Tickwheel) -> float:
    count, rates = 20_000, []
    for _ in range(3):
        wait_until_quiet()
        due_ms = round((time.time() + 2.5) * 1000)
        shared = {"type": "noop", "overlap": "ordered", "scheduled_at": format_utc(due_ms)}
        system.client.submit_many(
            {**shared, "key": f"k{n % 1000}", "payload": {"n": n, "due": due_ms / 1000}} for n in range(count)
        )
        rates.append(system.starts.take(count).starts_per_second)
    return median(rates)


def _idle_share(system: Tickwheel) -> str:
    _wait_until_relayed(system)
    wait_until_quiet()
    before, seconds = system.cpu_seconds(), 15
    time.sleep(seconds)
    used = {name: (total - before[name]) / seconds for name, total in system.cpu_seconds().items()}
    return f"the services use {sum(used[name] for name in _SERVICES):.1%} of a core, and Redis {used['redis']:.1%}"


def _wait_until_relayed(system: Tickwheel) -> None:
    def is_relayed() -> bool:
        return not any(shard["unrelayed_events"] for shard in system.http.get("/cluster").json()["shards"])

    wait_for(is_relayed, 120, "the audit events to be relayed")


def _slowest_answers(system: Tickwheel, paths: list[str]) -> Iterator[str]:
    for path in paths:
        times = [_milliseconds(lambda path=path: system.http.get(path).raise_for_status()) for _ in range(5)]  # type: ignore[misc]
        yield f"GET {path.removeprefix(system.url)}: slowest of five {max(times):.0f} ms"


def _milliseconds(call: Callable[[], Any]) -> float:
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000


def _lateness(timings: Timings) -> str:
    median_ms, p99_ms, most_ms = timings.percentile(0.5), timings.percentile(0.99), timings.lateness_ms[-1]
    return f"lateness median {median_ms:.0f} ms, 99th percentile {p99_ms:.0f} ms, worst {most_ms:.0f} ms"


_BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (herd, idle, million, neighbours, rescue)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_BENCHMARKS)))
def scale(names: tuple[str, ...]) -> None:
    """Run the named benchmarks, or all of them."""
    with kafka_broker() as kafka:
        for name in names or _BENCHMARKS:
            click.echo(f"{name}: {_BENCHMARKS[name].__doc__}")
            for line in _BENCHMARKS[name](kafka):
                click.echo(f"  {line}")


if __name__ == "__main__":
    scale()
