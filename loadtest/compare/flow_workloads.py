"""Measuring workflows and sleeping jobs. `scale` shrinks each, for a trial."""

import sys
import time
from statistics import median

from loadtest.compare.results import Outcome
from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import Tickwheel
from loadtest.harness.flows import Flows
from loadtest.harness.starts import Timings, sleep_until
from loadtest.harness.system import Load, System
from loadtest.peers.settings import FLOW_PEERS, FULL_SIZES, FlowSizes

_LINKED_JOBS = 100
_LINKED_CHAINS = 3
_SLEEPERS = 50_000
_GUESSED_SLEEPS_PER_SECOND = 4000
# The lead is the expected time of falling asleep times the first of these, or the next if that was too short.
_LEAD_MARGINS = (1, 2.5, 10)


def fan_out(system: System, scale: float) -> Outcome:
    return _throughput(system, Flows("fan", 1, max(3, round(_sizes(system).fan_jobs * scale))))


def short_chains(system: System, scale: float) -> Outcome:
    return _throughput(system, Flows("chain", max(2, round(_sizes(system).chains * scale)), 3))


def long_chain(system: System, scale: float) -> Outcome:
    flows = Flows("chain", 1, max(5, round(_LINKED_JOBS * scale)))
    links_ms, faults = [], []
    for _ in range(_LINKED_CHAINS):
        timings = system.run_flows(flows)
        links_ms.append((timings.percentile(1) - timings.percentile(0)) / (flows.size - 1))
        faults += timings.faults
    return Outcome({"link_ms": median(links_ms)}, faults)


def sleepers(system: System, scale: float, burst_jobs: int) -> Outcome:
    """A plain burst runs just before, so that both meet the same machine."""
    assert isinstance(system, Tickwheel)
    plain = system.run(Load(round(burst_jobs * scale))).timings
    woken = _wake_together(system, Load(round(_SLEEPERS * scale), type="sleeper"))
    return Outcome({"starts_per_second": woken.starts_per_second, "plain_per_second": plain.starts_per_second})


def _sizes(system: System) -> FlowSizes:
    return FLOW_PEERS[system.name].sizes if system.name in FLOW_PEERS else FULL_SIZES


def _throughput(system: System, flows: Flows) -> Outcome:
    timings = system.run_flows(flows)
    figures = {"starts_per_second": timings.starts_per_second, "seconds": timings.seconds, "jobs": flows.jobs}
    return Outcome(figures, timings.faults)


def _wake_together(system: Tickwheel, load: Load) -> Timings:
    for margin in _LEAD_MARGINS:
        checker, numbers = system.expect_jobs(load)
        expected = system.count_jobs("scheduled") + load.count
        wake_at = round(time.time() + (load.count / _GUESSED_SLEEPS_PER_SECOND + 2) * margin)
        system.submit_sleepers(load, numbers, wake_at)
        while (asleep := system.count_jobs("scheduled")) != expected and time.time() < wake_at:
            time.sleep(0.25)
        system.settle()
        is_in_time = asleep == expected and time.time() < wake_at
        sleep_until(wake_at)
        timings = system.starts.take(checker)
        system.settle()
        if is_in_time:
            return timings
        print(f"{system.name}: jobs woke too soon, with {asleep:,} asleep, so they are not measured", file=sys.stderr)
    raise BrokenRun("jobs kept waking before all were asleep")
