"""Finding and cancelling jobs among a million."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import Tickwheel
from loadtest.harness.system import Load
from loadtest.scale.readings import lateness, milliseconds, slowest_answers
from tickwheel_cli.local import KafkaCluster

_CUSTOMERS = 50_000


def search(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """A million waiting jobs, a fifth with a tag and a fifth with a key: look-ups, a scan and a bulk cancel."""
    with Tickwheel(500, kafka) as system:
        system.warm_up(round(10_000 * scale))
        client, count = system.client, round(1_000_000 * scale)
        later = {"type": "noop", "scheduled_at": datetime.now(UTC) + timedelta(hours=1)}
        client.create_schedule("nightly", type="noop", queue_name="unserved", cron_expression="@yearly")
        client.trigger_schedule("nightly")
        client.submit_many(later | {"tags": {"customer": n % _CUSTOMERS}} for n in range(count // 5))
        client.submit_many(later | {"key": f"account-{n % _CUSTOMERS}"} for n in range(count // 5))
        client.submit_many(later for _ in range(count * 3 // 5))
        system.settle()
        paths = ["/jobs?tag=customer:711", "/jobs?tag=customer", "/jobs?key=account-711", "/jobs?schedule=nightly"]
        if not all(system.http.get(path).json() for path in paths):
            raise BrokenRun("a look-up found nothing")
        yield from slowest_answers(system, paths)

        canary = partial(system.run, Load(round(1500 * scale), per_second=100))
        yield f"100 jobs a second alone: {lateness(system.run(Load(500, per_second=100)).timings)}"
        calls: dict[str, Callable[[], object]] = {
            "a scan of every job for a text": partial(client.list_jobs, q="nowhere"),
            f"cancelling {count // 5:,} by tag": partial(client.cancel_many, tag="customer"),
        }
        for what, call in calls.items():
            with ThreadPoolExecutor(1) as thread:
                meanwhile = thread.submit(canary)
                time.sleep(1.5)
                yield f"{what}: {milliseconds(call) / 1000:.1f} s; meanwhile {lateness(meanwhile.result().timings)}"
        if client.list_jobs(tag="customer", status="scheduled", limit=1):
            raise BrokenRun("the cancel left a job")
