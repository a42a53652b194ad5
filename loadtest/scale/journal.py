"""What the journal costs, and how long a rebuild takes."""

import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import Tickwheel, jobs
from loadtest.harness.output import verdict
from loadtest.harness.starts import wait_for
from loadtest.harness.system import Load
from loadtest.scale.readings import milliseconds
from tickwheel_cli.local import KafkaCluster

_RUNS = 5
_ON = {"TICKWHEEL_JOURNAL": "1"}
_SINGLE_SUBMITS = 200


def journal(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """80,000 jobs submitted in bulk and due at one instant, with the journal on and off in turns."""
    load, bursts, submits = Load(round(80_000 * scale)), [], []
    with Tickwheel(1000, kafka) as plain, Tickwheel(1000, kafka, _ON) as journalled:
        for system in (plain, journalled):
            system.warm_up(load.count)
        for _ in range(_RUNS):
            off, on = plain.run(load), journalled.run(load)
            bursts.append(on.timings.starts_per_second / off.timings.starts_per_second)
            submits.append(on.submits_per_second / off.submits_per_second)
            yield (
                f"starts a second: {on.timings.starts_per_second:,.0f} on, {off.timings.starts_per_second:,.0f} off; "
                f"submits a second: {on.submits_per_second:,.0f} on, {off.submits_per_second:,.0f} off"
            )
        yield f"one submit, median: {_one_submit_ms(journalled):.1f} ms on, {_one_submit_ms(plain):.1f} ms off"
    yield f"the burst keeps {median(bursts):.0%} of its rate; at least 80%: {verdict(median(bursts) >= 0.8)}"
    yield f"bulk submits keep {median(submits):.0%} of theirs; at least 60%: {verdict(median(submits) >= 0.6)}"


def rebuild(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """A million jobs that are due a millisecond apart tomorrow: submitting them, and rebuilding them after FLUSHALL."""
    load = Load(round(1_000_000 * scale), per_second=1000)
    with Tickwheel(1000, kafka, _ON) as system:
        system.warm_up(load.count // 20)
        tomorrow_ms = round(time.time() + 86_400) * 1000
        submit = milliseconds(lambda: system.client.submit_many(jobs(load, range(load.count), tomorrow_ms))) / 1000
        system.settle()
        system.redis.command("FLUSHALL", "ASYNC")
        command = [sys.executable, "-m", "tickwheel_cli", "rebuild"]
        took = milliseconds(lambda: subprocess.run(command, env=system.env, check=True, capture_output=True)) / 1000
        wait_for(lambda: system.http.get("/jobs/stats").is_success, 30, "the planner to answer again")
        if (found := system.count_jobs("scheduled")) != load.count:
            raise BrokenRun(f"the rebuild put back {found:,} of {load.count:,} jobs")
    yield f"submitted in {submit:.1f} s, and rebuilt in {took:.1f} s"
    yield f"{took / submit:.2f} times; twice at most: {verdict(took <= 2 * submit)}"


def _one_submit_ms(system: Tickwheel) -> float:
    return median(milliseconds(lambda: system.client.submit("noop", delay=86_400)) for _ in range(_SINGLE_SUBMITS))
