"""Whether priorities and keys' rates hold under a backlog."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from loadtest.harness.checks import BrokenRun, Start
from loadtest.harness.cluster import Tickwheel, jobs
from loadtest.harness.starts import percentile, wait_for
from loadtest.harness.system import Load
from tickwheel_cli.local import KafkaCluster

_URGENT_JOBS = 10
_STARTS_OF_A_KEY = 8
_SHOWN_GAPS = {"shortest": 0, "median": 0.5, "99th percentile": 0.99}


def priorities(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """Five priorities due at one instant, and then urgent jobs behind 100,000 others, on two executors of two slots."""
    with Tickwheel(2, kafka) as system:
        system.add_executor("executor", 2)
        system.warm_up(500)
        load = Load(round(3000 * scale))
        batch = jobs(load, range(load.count), round(time.time() * 1000) + 3000)
        system.client.submit_many(
            job | {"priority": n % 5 - 2, "idempotency_key": str(n)} for n, job in enumerate(batch)
        )
        started = [start.number % 5 for start in _all_starts(system, load.count)]
        misplaced = sum(one != other for one, other in zip(started, sorted(started, reverse=True), strict=True))
        yield f"{misplaced} of {load.count:,} started out of place"

        crowd = Load(round(100_000 * scale), type="await-50-ms")
        system.client.submit_many(jobs(crowd, range(crowd.count), round(time.time() * 1000)))
        for number in range(-_URGENT_JOBS, 0):
            system.client.wait(system.client.submit("noop", {"n": number, "due": time.time()}, priority=1), timeout=60)
        time.sleep(1)
        waits = [start.lateness_ms for start in system.starts.read() if start.number < 0]
        yield f"{len(waits)} urgent jobs, from submit to start: worst {max(waits):.0f} ms, where a slot is held for 50"


def key_rates(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """Keys that each have a backlog and a rate of one start a second."""
    with Tickwheel(1000, kafka) as system:
        system.warm_up(round(30_000 * scale))
        for keys in (round(2000 * scale), round(10_000 * scale)):
            load = Load(keys * _STARTS_OF_A_KEY)
            batch = jobs(load, range(load.count), round((time.time() + 2 + load.count / 8000) * 1000))
            rate = {"key_rate": 1, "overlap": "allow"}
            system.client.submit_many(job | rate | {"key": f"{keys}-{n % keys}"} for n, job in enumerate(batch))
            times = defaultdict(list)
            for start in _all_starts(system, load.count):
                times[start.number % keys].append(start.at)
            gaps = sorted(later - earlier for each in times.values() for earlier, later in pairwise(each))
            shown = ", ".join(f"{name} {percentile(gaps, share):.3f} s" for name, share in _SHOWN_GAPS.items())
            yield f"{keys:,} keys, between two starts of one: {shown}"
            system.settle()


def _all_starts(system: Tickwheel, count: int) -> list[Start]:
    starts: list[Start] = []

    def has_all() -> bool:
        starts.extend(system.starts.read())
        return len(starts) >= count

    wait_for(has_all, 300, "the jobs to start", pause=1)
    if len({start.number for start in starts}) != len(starts) or any(start.lateness_ms < 0 for start in starts):
        raise BrokenRun("a job started twice, or early")
    return sorted(starts, key=lambda start: start.at)
