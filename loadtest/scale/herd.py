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
# To store the schedules and plan their first occurrences. Under a minute, or an earlier occurrence would come first.
_LEAD_SECONDS = 55


def herd(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """100,000 schedules that share one second of each minute, against a plain burst of as many jobs."""
    count = round(100_000 * scale)
    with Tickwheel(1000, kafka) as system:
        system.warm_up(count // 10)
        plain = [system.run(Load(count)).timings.seconds for _ in range(_RUNS)]
        yield f"plain bursts: {_listed(plain)}"
        # No second of a minute is special, so take the one that comes when the schedules are ready.
        first = math.ceil(time.time() + max(5, _LEAD_SECONDS * scale))
        every_minute = {"type": "occurrence", "cron_expression": f"{first % 60} * * * * *"}
        system.client.put_schedules(
            {"name": f"herd-{n}", "payload_template": {"n": n, "pad": PAD}, **every_minute} for n in range(count)
        )
        if time.time() > first:
            raise BrokenRun("the schedules fell due before all were stored")
        yield f"the schedules were stored {first - time.time():.0f} s before they were due"
        herds = []
        for minute in range(_RUNS):
            tally = Tally()
            tally.expect(count)
            sleep_until(first + 60 * minute)
            herds.append(system.starts.take(tally).seconds)
    yield f"schedules: {_listed(herds)}"
    ratio = median(herds) / median(plain)
    yield f"medians: {median(herds):.2f} s against {median(plain):.2f} s"
    yield f"{ratio:.2f} times; twice at most: {verdict(ratio <= 2)}"


def _listed(seconds: list[float]) -> str:
    return ", ".join(f"{each:.2f} s" for each in seconds)
