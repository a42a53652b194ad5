"""Schedules that all fall due together."""

import math
import time
from collections.abc import Iterator
from statistics import median

from loadtest.harness.checks import BrokenRun, Tally
from loadtest.harness.cluster import Tickwheel
from loadtest.harness.output import verdict
from loadtest.harness.recorder import PAD
from loadtest.harness.starts import sleep_until
from loadtest.harness.system import Load
from tickwheel_cli.local import KafkaCluster

_RUNS = 3
_SCHEDULES = 100_000
# This is the time to store the schedules and plan their first occurrences. It is under a minute, or an earlier
# occurrence would come first.
_LEAD_SECONDS = 55
# Each herd is paired with a plain burst this long before it. The planner rests for the last 15 s of the minute.
_PLAIN_AHEAD_SECONDS = 13


def herd(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """100,000 schedules that share one second of each minute, against a plain burst of as many jobs."""
    count = round(_SCHEDULES * scale)
    with Tickwheel(1000, kafka) as system, Tickwheel(1000, kafka) as reference:
        system.warm_up(count // 10)
        reference.warm_up(count)
        first = _declare_herd(system, count)
        yield f"the schedules were stored {first - time.time():.0f} s before they were due"
        # The first herd is not paired with a plain burst, since the planner is busy until shortly before it.
        yield f"the first herd: {_time_herd(system, count, first):.2f} s"
        ratios = []
        for due in range(first + 60, first + 60 * (_RUNS + 1), 60):
            plain = _time_plain(reference, count, due - _PLAIN_AHEAD_SECONDS)
            scheduled = _time_herd(system, count, due)
            ratios.append(scheduled / plain)
            yield f"{scheduled:.2f} s against {plain:.2f} s"
    yield f"median {median(ratios):.2f} times; 1.5 at most: {verdict(median(ratios) <= 1.5)}"


def time_one_herd(system: Tickwheel, count: int) -> float:
    """Return the seconds from the due time of new schedules until the last of them has started."""
    return _time_herd(system, count, _declare_herd(system, count))


def _declare_herd(system: Tickwheel, count: int) -> int:
    """Store the schedules, and return the second at which they first fall due."""
    # No second of a minute is special, so take the one that comes when the schedules are ready.
    first = math.ceil(time.time() + max(5, _LEAD_SECONDS * count / _SCHEDULES))
    every_minute = {"type": "occurrence", "cron_expression": f"{first % 60} * * * * *"}
    system.client.put_schedules(
        {"name": f"herd-{n}", "payload_template": {"n": n, "pad": PAD}, **every_minute} for n in range(count)
    )
    if time.time() > first:
        raise BrokenRun("the schedules fell due before all were stored")
    return first


def _time_herd(system: Tickwheel, count: int, due: int) -> float:
    checker = Tally()
    checker.expect(count)
    sleep_until(due)
    return system.starts.take(checker).seconds


def _time_plain(system: Tickwheel, count: int, due: int) -> float:
    checker, numbers = system.expect_jobs(load := Load(count))
    system.submit(load, numbers, due * 1000)
    if time.time() > due:
        raise BrokenRun("the plain jobs fell due before all were stored")
    sleep_until(due)
    return system.starts.take(checker).seconds
