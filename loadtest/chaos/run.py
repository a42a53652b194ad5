"""One run: the workload, with one fault after another."""

import logging
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loadtest.chaos.faults import FAULTS
from loadtest.chaos.ledger import Fault, now
from loadtest.chaos.scene import Scene

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Size:
    """A run goes on until it has had both its jobs and its faults, or has used its `seconds`."""

    jobs: int
    faults: int
    rate: float
    seconds: float = math.inf


def run_faults(scene: Scene, kinds: Sequence[str], size: Size) -> None:
    """Run the workload under faults.

    Each fault begins as soon as new jobs run again, while the restarts, rebalances and reruns of the last go on.
    """
    workload, deadline = scene.workload(size.rate), time.monotonic() + size.seconds

    def goes_on(lacks_faults: bool = False) -> bool:
        workload.raise_if_broken()
        return (lacks_faults or scene.producer.accepted < size.jobs) and time.monotonic() < deadline

    with scene.noting_trouble():
        with workload.running():
            scene.hold()
            for count, kind in enumerate(_shuffled_rounds(kinds, random.Random(scene.seed))):
                if not goes_on(count < size.faults):
                    break
                inflict(scene, kind)
            while goes_on():
                time.sleep(0.1)
        scene.services.wait_until_ready()
        scene.wait_until_kafka_delivers()
    with scene.noting_trouble():
        scene.settle()


def inflict(scene: Scene, kind: str) -> None:
    began = now()
    FAULTS[kind].inflict(scene)
    undone = now()
    scene.probe()
    scene.ledger.note(fault := Fault(kind, began, undone, now()))
    took = fault.recovered_at - undone
    log.info("%-24s for %4.1f s, recovered in %4.1f s; %d jobs", kind, undone - began, took, scene.producer.accepted)


def _shuffled_rounds(kinds: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Yield the kinds in shuffled rounds, so that every kind comes once before any comes twice."""
    rounds = 0
    while eligible := [kind for kind in kinds if rounds < (FAULTS[kind].most or math.inf)]:
        yield from rng.sample(eligible, len(eligible))
        rounds += 1
