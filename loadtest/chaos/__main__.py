"""`python -m loadtest.chaos`: progress goes to standard error, and the report to standard output."""

import math
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from loadtest.chaos.faults import FAULTS, KINDS, LOSSES, OUTAGES, WITH_LOSSES
from loadtest.chaos.parts import OUTCOME_JSON, PART_JSON, Part
from loadtest.chaos.report import report
from loadtest.chaos.run import Size
from loadtest.chaos.topologies import TOPOLOGIES
from tickwheel_cli.local.child import Child

_PURPOSES = ("faults", "loss", "rebuild", "targets")
_POSITIVE = click.FloatRange(min=0, min_open=True)
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.option("--part", "purposes", type=click.Choice(_PURPOSES), multiple=True, default=_PURPOSES)
@click.option("--topology", "topologies", type=click.Choice(TOPOLOGIES), multiple=True, default=TOPOLOGIES)
@click.option("--fault", "kinds", type=click.Choice(list(FAULTS)), multiple=True, help="Only these kinds.")
@click.option("--outages", is_flag=True, help="Only the slow faults, once each.")
@click.option("--quick", is_flag=True, help="Shorten the leases, the servers' timers and the outages.")
@click.option("--seed", default=1, help="Decides the jobs, and the faults with their order and length.")
@click.option("--jobs", type=click.IntRange(min=0), default=333_334, help="At least so many in each topology.")
@click.option("--faults", type=click.IntRange(min=1), default=67, help="At least so many in each topology.")
@click.option("--rate", type=_POSITIVE, default=250, help="Jobs a second in each topology.")
@click.option("--seconds", type=_POSITIVE, default=math.inf, help="Begin no fault after this long, come what may.")
@click.option("--results", type=_FOLDER, help="Keep results, ledgers and logs here, and report all that it holds.")
@click.option("--report-only", is_flag=True, help="Run nothing, and report what --results holds.")
def main(
    purposes: tuple[str, ...],
    topologies: tuple[str, ...],
    kinds: tuple[str, ...],
    outages: bool,
    quick: bool,
    seed: int,
    jobs: int,
    faults: int,
    rate: float,
    seconds: float,
    results: Path | None,
    report_only: bool,
) -> None:
    """Check Tickwheel's promises under faults, on servers of its own. Options that name a choice can be repeated."""
    if unfit := [kind for kind in kinds if not set(FAULTS[kind].topologies) & set(topologies)]:
        raise click.UsageError(f"{unfit[0]} needs --topology {' or '.join(FAULTS[unfit[0]].topologies)}")
    if report_only and not (results and any(results.glob("*.json"))):
        raise click.UsageError("--report-only needs --results, naming the folder of an earlier run")
    size = Size(jobs, faults, rate, None if seconds == math.inf else seconds)
    parts = [
        Part("faults", each, seed, quick, size, _fitting(kinds, each)) for each in TOPOLOGIES if each in topologies
    ]
    if outages:
        purposes, parts = ("faults",), [_once_each(part, OUTAGES[part.topology]) for part in parts]
    stages = {
        "faults": [part for part in parts if part.kinds],
        "loss": [
            replace(_once_each(part, ("redis-primary-sigkill",)), purpose="loss", wait_replicas=replicas)
            for part in parts
            if part.topology != "single"
            for replicas in (None, 0)
        ],
        "rebuild": [
            _once_each(replace(part, purpose="rebuild"), _fitting((*LOSSES, *LOSSES, *WITH_LOSSES), part.topology))
            for part in parts
        ],
        "targets": [Part("targets", "single", seed, False, size)],
    }
    folder, is_well = results or Path(tempfile.mkdtemp(prefix="tickwheel-chaos-")), False
    try:
        chosen = [stage for purpose, stage in stages.items() if purpose in purposes and not report_only]
        unfinished = [part.name for stage in chosen for part in stage if not _run(part, folder)]
        outcomes = [OUTCOME_JSON.validate_json(file.read_bytes()) for file in sorted(folder.glob("*.json"))]
        print(report(outcomes))
        for name in unfinished:
            click.echo(f"{name} did not finish, and is missing from the report", err=True)
        is_well = not unfinished and all(outcome.is_well for outcome in outcomes)
    finally:
        if is_well and not results:
            shutil.rmtree(folder)
        else:
            click.echo(f"the results, ledgers and logs are in {folder}", err=True)
    sys.exit(0 if is_well else 1)


def _fitting(kinds: Sequence[str], topology: str) -> tuple[str, ...]:
    return tuple(kind for kind in kinds or FAULTS if topology in KINDS[kind].topologies)


def _once_each(part: Part, kinds: tuple[str, ...]) -> Part:
    return replace(part, kinds=kinds, size=replace(part.size, jobs=0, faults=len(kinds)))


def _run(part: Part, folder: Path) -> bool:
    """Run a part, in place of any earlier result of it, and return whether it finished. One fills two cores."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(folder / part.name, ignore_errors=True)
    (folder / f"{part.name}.json").unlink(missing_ok=True)
    child = Child(
        part.name, [sys.executable, "-m", "loadtest.chaos.parts", PART_JSON.dump_json(part).decode(), str(folder)]
    )
    try:
        child.start()
        return child.wait() == 0
    finally:
        child.stop()


if __name__ == "__main__":
    main()
