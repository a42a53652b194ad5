"""One run: the workload, with one fault after another."""

import logging
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.faults import KINDS, UPGRADE
from loadtest.chaos.ledger import now
from loadtest.chaos.notes import Fault

log = logging.getLogger(__name__)

# The first long jobs have this long to start.
_WARM_UP_SECONDS = 2


@dataclass(frozen=True)
class Size:
    """A run goes on until it has had both its jobs and its faults, or has used its `seconds`."""

    jobs: int
    faults: int
    rate: float
    seconds: float | None = None


def run_faults(deployment: Deployment, kinds: Sequence[str], size: Size) -> None:
    """Run the workload under faults.

    Each fault begins as soon as new jobs run again, while the restarts, rebalances and reruns of the last go on.
    """
    workload, deadline = deployment.workload(size.rate), time.monotonic() + (size.seconds or math.inf)

    def goes_on(lacks_faults: bool = False) -> bool:
        workload.raise_if_broken()
        return (lacks_faults or deployment.producer.accepted < size.jobs) and time.monotonic() < deadline

    with deployment.recording_trouble():
        with workload.running():
            deployment.sleep(_WARM_UP_SECONDS)
            for count, kind in enumerate(_shuffled_rounds(kinds, random.Random(deployment.rng.random()))):
                if not goes_on(count < size.faults):
                    break
                inject(deployment, kind, count + 1)
            while goes_on():
                deployment.sleep(0.1)
        log.info("waiting for the last jobs")
        deployment.services.wait_until_ready()
        deployment.wait_until_kafka_delivers()
    with deployment.recording_trouble():
        deployment.settle()


def inject(deployment: Deployment, kind: str, number: int) -> None:
    """Do one fault, and wait for the recovery. The run goes on after a fault that went wrong, if new jobs still run."""
    deployment.begin_fault()
    with deployment.recording_trouble():
        KINDS[kind].inject(deployment)
    began, undone = deployment.fault_began_at, now()
    try:
        deployment.probe()
    finally:
        deployment.ledger.note(Fault(kind, began, undone, now()))
    message = "fault %3d  %-25s for %5.1f s, recovered in %4.1f s; %d jobs"
    log.info(message, number, kind, undone - began, now() - undone, deployment.producer.accepted)
    deployment.note_loss_alarms()


def _shuffled_rounds(kinds: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Yield the kinds in shuffled rounds, so that every kind comes once before any comes twice.

    The upgrade comes first, so that the last release meets no other fault.
    """
    rounds = 0
    while eligible := [kind for kind in kinds if rounds < (KINDS[kind].most or math.inf)]:
        yield from sorted(rng.sample(eligible, len(eligible)), key=lambda kind: kind != UPGRADE)
        rounds += 1
