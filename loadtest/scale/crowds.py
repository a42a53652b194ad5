"""Whether a crowd of schedules, of waiters or of another tenant's jobs holds up the rest."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

from loadtest.harness.cluster import SERVICES, Tickwheel, jobs
from loadtest.harness.recorder import PAD
from loadtest.harness.starts import Timings, sleep_until, wait_for
from loadtest.harness.system import Load
from loadtest.scale.readings import lateness, milliseconds, slowest_answers
from tickwheel import Client
from tickwheel_cli.local import KafkaCluster

_MILLION = 1_000_000


def idle(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """A million schedules that are not due for hours: the services' CPU, and the lateness of other jobs."""
    hour = _distant_hour()
    with Tickwheel(500, kafka) as system:
        system.warm_up(round(30_000 * scale))
        yield f"no schedules: {_idle_share(system, scale)}; {lateness(_canary(system, scale))}"
        system.client.put_schedules(
            {"name": f"idle-{n}", "type": "occurrence", "cron_expression": f"{n % 60} {hour} * * *"}
            for n in range(round(_MILLION * scale))
        )
        yield f"with the schedules: {_idle_share(system, scale)}; {lateness(_canary(system, scale))}"
        yield from slowest_answers(system, ["/schedules", "/schedules/idle-7", "/overview", "/forecast"])


def million(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """A million jobs waiting on one key: the speed of other keys, and of looking at jobs."""
    with Tickwheel(500, kafka) as system:
        system.warm_up(round(30_000 * scale))
        before = _other_keys(system, scale)
        hot = {"type": "noop", "key": "hot", "overlap": "ordered", "queue_name": "unserved"}
        ids = system.client.submit_many(
            {**hot, "payload": {"n": n, "pad": PAD}} for n in range(round(_MILLION * scale))
        )
        # An overdue job already counts as pending, so only its reason says that the dispatcher has got to it.
        wait_for(lambda: "for the key" in (system.client.get(ids[-1]).reason or ""), 300, "the waiters to line up")
        hour = _distant_hour()
        later = datetime.now(UTC) + timedelta(minutes=30)
        system.client.submit_many(
            {"type": "noop", "scheduled_at": later + timedelta(seconds=n / 10)} for n in range(round(100_000 * scale))
        )
        system.client.put_schedules(
            {"name": f"daily-{n}", "type": "noop", "cron_expression": f"{n % 60} {hour} * * *"} for n in range(100)
        )
        system.settle()
        after = _other_keys(system, scale)
        yield f"other keys: {before:,.0f} starts a second, then {after:,.0f}; ratio {after / before:.2f}"

        paths = [
            "/jobs",
            "/jobs?offset=10000",
            "/jobs?status=scheduled&offset=10000",
            "/jobs?job_type=none",
            "/jobs/stats",
        ]
        paths += [f"/jobs/{ids[len(ids) // 2]}{part}" for part in ("", "/history", "/attempts", "/explain")]
        paths += ["/jobs/dlq", "/keys", "/keys/hot", "/queues", "/queues/unserved/stats", "/workers", "/cluster"]
        paths += ["/schedules", "/schedules/daily-7/history", "/overview", "/forecast", "/reports/reliability"]
        paths += [f"{system.url}/dashboard/{page}" for page in ("schedules?limit=25", "schedules/daily-7", "queues")]
        paths += ["/schedules/daily-7/explain"]
        with ThreadPoolExecutor(1) as thread:
            canary = thread.submit(system.run, Load(1500, per_second=100))
            time.sleep(1)
            yield from slowest_answers(system, paths)
            cancels = [milliseconds(partial(system.client.cancel, id)) for id in ids[1000:1005]]
            yield f"cancel: slowest {max(cancels):.0f} ms"
            yield f"100 jobs a second meanwhile: {lateness(canary.result().timings)}"


def neighbours(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """One tenant's 100,000 jobs, half of them failing, beside another tenant's job a second."""
    with Tickwheel(100, kafka) as system:
        system.http.post("/tenants", json={"name": "small"}).raise_for_status()
        key = system.http.post("/tenants/small/api-keys", json={"role": "write"}).json()["key"]
        checker, numbers = system.expect_jobs(Load(20))
        with Client(url=system.url, api_key=key) as small:
            small.wait(small.submit("half-fail", {"n": 0}))
            crowd, first_ms = Load(round(100_000 * scale), type="half-fail"), round((time.time() + 8 * scale) * 1000)
            backoff = {"kind": "fixed", "delay_seconds": 1}
            system.client.submit_many(jobs(crowd, range(crowd.count), first_ms, backoff=backoff))
            sleep_until(first_ms / 1000)
            for n in numbers:
                small.submit("noop", {"n": n, "due": time.time()})
                time.sleep(1)
        yield f"the small tenant, from submit to start: {lateness(system.starts.take(checker))}"


def rescue(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """Jobs on the partitions of a full executor, with an idle one beside it."""
    with Tickwheel(1, kafka) as system:
        system.add_executor("idle executor", 500)
        yield lateness(system.run(Load(max(20, round(200 * scale)), per_second=50, type="hold")).timings)


def _distant_hour() -> int:
    return (datetime.now(UTC).hour + 12) % 24


def _canary(system: Tickwheel, scale: float) -> Timings:
    return system.run(Load(round(5000 * scale), per_second=1000)).timings


def _other_keys(system: Tickwheel, scale: float) -> float:
    return median(system.run(Load(round(20_000 * scale), keys=1000)).timings.starts_per_second for _ in range(3))


def _idle_share(system: Tickwheel, scale: float) -> str:
    used = system.idle_shares(max(1, 15 * scale))
    return f"the services use {sum(used[name] for name in SERVICES):.1%} of a core, and Redis {used['redis']:.1%}"
