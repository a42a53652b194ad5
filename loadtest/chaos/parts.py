"""The parts of the fault run. Each has servers and a process of its own, and leaves its result in a file."""

import logging
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from loadtest.chaos.checker import CHECKS, JOURNAL_CHECKS
from loadtest.chaos.deployment import deployed
from loadtest.chaos.faults import UPGRADE
from loadtest.chaos.ledger import Notes
from loadtest.chaos.recovery_times import Timing, measure_targets
from loadtest.chaos.result import Result, judge
from loadtest.chaos.run import Size, run_faults
from loadtest.chaos.services import Setup
from loadtest.chaos.timers import QUICK, STOCK
from loadtest.chaos.topologies import running
from loadtest.harness import last_release

log = logging.getLogger("loadtest.chaos")

Purpose = Literal["faults", "loss", "rebuild", "targets"]
_SHOWN_VIOLATIONS = 5


@dataclass(frozen=True)
class Part:
    purpose: Purpose
    topology: str
    seed: int
    is_quick: bool
    size: Size
    kinds: tuple[str, ...] = ()
    wait_replicas: int | None = None

    @property
    def name(self) -> str:
        return f"{self.purpose}-{self.topology}{'-no-wait' if self.wait_replicas == 0 else ''}"


@dataclass(frozen=True)
class Outcome:
    part: Part
    seconds: float
    result: Result | None = None
    timings: list[Timing] = field(default_factory=list)

    @property
    def is_well(self) -> bool:
        """A part that waits for no replica is expected to lose jobs."""
        is_broken = self.result is not None and self.result.violations and self.part.wait_replicas != 0
        return not is_broken and all(timing.seconds <= timing.target_seconds for timing in self.timings)


PART_JSON, OUTCOME_JSON = TypeAdapter(Part), TypeAdapter(Outcome)


def run_part(part: Part, directory: Path) -> Outcome:
    began, timers = time.monotonic(), QUICK if part.is_quick else STOCK
    log.info("starting")
    with ExitStack() as stack:
        if part.purpose == "faults":
            folders = last_release.PACKAGE_FOLDERS if UPGRADE in part.kinds else ()
            old_code = [last_release.checkout() / folder for folder in folders]
            setup = Setup(timers=timers, http_workers=1, last_release=old_code)
        elif part.purpose == "rebuild":
            setup = Setup(timers=timers, http_workers=1, has_journal=True)
        else:
            setup = Setup(
                (1, 2, 2) if part.purpose == "targets" else (1, 1, 1), timers, wait_replicas=part.wait_replicas
            )
        brokers = 3 if part.purpose in ("faults", "rebuild") and part.topology == "cluster" else 1
        servers = stack.enter_context(running(part.topology, timers, directory, brokers))
        deployment = stack.enter_context(deployed(servers, setup, directory, part.seed))
        if part.purpose == "targets":
            timings = measure_targets(deployment)
            return Outcome(part, time.monotonic() - began, timings=timings)
        run_faults(deployment, part.kinds, part.size)
    log.info("checking the ledgers")
    result = judge(Notes.read(directory / "ledgers"), JOURNAL_CHECKS if part.purpose == "rebuild" else CHECKS)
    for name, violations in result.violations.items():
        (directory / f"{name.lower().replace(' ', '-')}.txt").write_text("".join(f"{each}\n" for each in violations))
        if part.wait_replicas != 0:
            log.error("BROKEN, %d times: %s\n  %s", len(violations), name, "\n  ".join(violations[:_SHOWN_VIOLATIONS]))
    return Outcome(part, time.monotonic() - began, result)


def _main(part: Part, results: Path) -> None:
    logging.basicConfig(format=f"%(asctime)s {part.name:<16} %(message)s", datefmt="%X")
    log.setLevel(logging.INFO)
    # Leaving by an exception wakes whatever a fault has frozen.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    (results / f"{part.name}.json").write_bytes(OUTCOME_JSON.dump_json(run_part(part, results / part.name)))
    log.info("done")


if __name__ == "__main__":
    _main(PART_JSON.validate_json(sys.argv[1]), Path(sys.argv[2]))
