"""`python -m loadtest.chaos`: progress goes to standard error, and the report to standard output."""

import logging
import math
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

from loadtest.chaos import report
from loadtest.chaos.faults import FAULTS
from loadtest.chaos.ledger import Notes
from loadtest.chaos.recovery_times import Timing, measure_targets
from loadtest.chaos.result import Result, judge
from loadtest.chaos.run import Size, run_faults
from loadtest.chaos.scene import staged
from loadtest.chaos.services import Setup
from loadtest.chaos.topologies import TOPOLOGIES, Servers, make_redis, running
from tickwheel_cli.local import KafkaCluster, RedisServer

log = logging.getLogger("loadtest.chaos")

_PARTS = ("faults", "loss", "targets")
# These weights give each topology's share of the jobs and faults. The Cluster's is least, because with its three
# brokers it leaves a small machine the least time for them.
_WEIGHTS = {"single": 9, "sentinel": 7, "cluster": 4}
_SHOWN_VIOLATIONS = 5
_POSITIVE = click.FloatRange(min=0, min_open=True)


@click.command(context_settings={"show_default": True})
@click.option("--part", "parts", type=click.Choice(_PARTS), multiple=True, default=_PARTS)
@click.option("--topology", "topologies", type=click.Choice(TOPOLOGIES), multiple=True, default=TOPOLOGIES)
@click.option("--fault", "kinds", type=click.Choice(list(FAULTS)), multiple=True, help="Only these kinds.")
@click.option("--seed", default=1, help="Decides the jobs, and the faults with their order and length.")
@click.option("--jobs", type=click.IntRange(min=0), default=1_000_000, help="At least so many, over all topologies.")
@click.option("--faults", type=click.IntRange(min=1), default=200, help="At least so many, over all topologies.")
@click.option("--rate", type=_POSITIVE, default=1200, help="Jobs a second.")
@click.option("--seconds", type=_POSITIVE, default=1200, help="End a topology's load after this long, come what may.")
@click.option("--keep", is_flag=True, help="Keep the ledgers and logs even if all is well.")
def main(
    parts: tuple[str, ...],
    topologies: tuple[str, ...],
    kinds: tuple[str, ...],
    seed: int,
    jobs: int,
    faults: int,
    rate: float,
    seconds: float,
    keep: bool,
) -> None:
    """Check Tickwheel's promises under faults, on servers of its own. Options that name a choice can be repeated."""
    if unfit := [kind for kind in kinds if not set(FAULTS[kind].topologies) & set(topologies)]:
        raise click.UsageError(f"{unfit[0]} needs --topology {' or '.join(FAULTS[unfit[0]].topologies)}")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    log.setLevel(logging.INFO)
    directory, began, is_well = Path(tempfile.mkdtemp(prefix="tickwheel-chaos-")), time.monotonic(), False
    try:
        tables: list[str] = []
        verdicts: list[bool] = []
        if "faults" in parts:
            results = _run_all(topologies, kinds, Size(jobs, faults, rate, seconds), seed, directory)
            tables += report.promises(results), report.recoveries(results)
            verdicts += [not result.violations for result in results.values()]
        if "loss" in parts and (replicated := [each for each in topologies if each != "single"]):
            losses = _measure_losses(replicated, rate, seed, directory / "loss")
            tables.append(report.losses(losses))
            verdicts += [not result.violations for (_, replicas), result in losses.items() if replicas]
        if "targets" in parts:
            tables.append(report.targets(timings := _measure_targets(directory / "targets")))
            verdicts += [timing.seconds <= timing.target_seconds for timing in timings]
        print(
            f"Seed {seed}, {rate:,g} jobs a second, {(time.monotonic() - began) / 60:.0f} minutes in all.", end="\n\n"
        )
        print(*tables, sep="\n\n")
        is_well = all(verdicts)
    finally:
        if is_well and not keep:
            shutil.rmtree(directory)
        else:
            log.info("the ledgers and logs are in %s", directory)
    sys.exit(0 if is_well else 1)


def _run_all(
    topologies: tuple[str, ...], kinds: tuple[str, ...], whole: Size, seed: int, directory: Path
) -> dict[str, Result]:
    """Run each topology on its share of what is left. Those whose faults are slow go first."""
    results: dict[str, Result] = {}
    for topology in sorted(set(topologies), key=_WEIGHTS.__getitem__):
        share = _WEIGHTS[topology] / sum(_WEIGHTS[each] for each in set(topologies) - set(results))
        jobs = whole.jobs - sum(result.jobs for result in results.values())
        faults = whole.faults - sum(len(result.faults) for result in results.values())
        size = replace(whole, jobs=math.ceil(jobs * share), faults=max(1, math.ceil(faults * share)))
        results[topology] = _run(topology, kinds, size, seed, directory / topology)
    return dict(reversed(results.items()))


def _run(topology: str, kinds: tuple[str, ...], size: Size, seed: int, directory: Path) -> Result:
    log.info("starting the %s topology", topology)
    fitting = [kind for kind in kinds or FAULTS if topology in FAULTS[kind].topologies]
    setup = Setup(wait_replicas=int(topology != "single"))
    with running(topology, directory) as servers, staged(servers, setup, directory, seed) as scene:
        run_faults(scene, fitting, size)
    return _judged(directory)


def _measure_losses(topologies: list[str], rate: float, seed: int, directory: Path) -> dict[tuple[str, int], Result]:
    results = {}
    with KafkaCluster(directory / "kafka") as kafka:
        for topology in topologies:
            with make_redis(topology, directory / topology) as redis:
                for replicas in (1, 0):
                    log.info("a %s failover with TICKWHEEL_REDIS_WAIT_REPLICAS=%d", topology, replicas)
                    setup, place = Setup((1, 1, 1), wait_replicas=replicas), directory / f"{topology}-{replicas}"
                    with staged(Servers(redis, kafka), setup, place, seed) as scene:
                        run_faults(scene, ["redis-failover-sigkill"], Size(0, 1, rate))
                    results[topology, replicas] = _judged(place, is_expected=not replicas)
    return results


def _measure_targets(directory: Path) -> list[Timing]:
    log.info("timing recoveries with default settings")
    with (
        KafkaCluster(directory / "kafka") as kafka,
        RedisServer(directory / "redis") as redis,
        staged(Servers(redis, kafka), Setup((1, 2, 2), lease_seconds=None), directory) as scene,
    ):
        return measure_targets(scene)


def _judged(directory: Path, is_expected: bool = False) -> Result:
    result = judge(Notes.read(directory / "ledgers"))
    for name, violations in result.violations.items():
        (directory / f"{name.lower().replace(' ', '-')}.txt").write_text("".join(f"{each}\n" for each in violations))
        if not is_expected:
            log.error("BROKEN, %d times: %s\n  %s", len(violations), name, "\n  ".join(violations[:_SHOWN_VIOLATIONS]))
    return result


if __name__ == "__main__":
    main()
