"""The command behind `make bench`."""

from contextlib import nullcontext
from pathlib import Path

import click

from loadtest.compare import charts, tables
from loadtest.compare.results import Results
from loadtest.compare.rounds import Rounds, plan_sessions
from loadtest.compare.workloads import WORKS
from loadtest.harness.cluster import TICKWHEEL, kafka_broker
from loadtest.harness.output import new_folder
from loadtest.peers.peer import is_installed

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.option("--work", "-w", "works", multiple=True, type=click.Choice(list(WORKS)), help="[default: all]")
@click.option(
    "--system", "-s", "systems", multiple=True, type=click.Choice(tables.SYSTEMS, False), help="[default: all]"
)
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Their median is reported.")
@click.option("--scale", type=click.FloatRange(0.01, 1), default=1.0, help="Shrink the work, for a trial.")
@click.option(
    "--from",
    "saved",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Measure nothing, and report on this results.json. A later file replaces what it repeats of an earlier.",
)
@click.option("--charts", "chart_folder", type=_FOLDER, help="Where to draw them.  [default: beside the results]")
def compare(
    works: tuple[str, ...],
    systems: tuple[str, ...],
    runs: int,
    scale: float,
    saved: tuple[Path, ...],
    chart_folder: Path | None,
) -> None:
    """Measure Tickwheel and its peers, print medians and ratios as Markdown, and draw the charts."""
    if saved:
        folder, results = saved[-1].parent, _load(saved)
    else:
        folder, results = _measure(list(dict.fromkeys(systems)) or tables.SYSTEMS, list(works or WORKS), runs, scale)
    report = tables.report(results, charts.draw(results, chart_folder or folder))
    (folder / "tables.md").write_text(report)
    click.echo(report)
    click.echo(f"The results and tables are in {folder}, and the charts in {chart_folder or folder}", err=True)
    if failed := sum(result.error is not None for result in results.all):
        raise click.ClickException(f"{failed} of {len(results.all)} runs failed")


def _load(paths: tuple[Path, ...]) -> Results:
    try:
        return Results.load(paths)
    except (ValueError, TypeError) as error:
        raise click.BadParameter(f"not a results.json of this benchmark: {error}", param_hint="--from") from None


def _measure(systems: list[str], works: list[str], runs: int, scale: float) -> tuple[Path, Results]:
    sessions = plan_sessions(systems, works)
    if not sessions:
        raise click.UsageError(f"none of these systems does the work {', '.join(works)}")
    if missing := {each.system for each in sessions if each.system != TICKWHEEL and not is_installed(each.system)}:
        raise click.UsageError(f"not installed: {', '.join(sorted(missing))}; run `make bench`, which needs Node.js")
    folder = new_folder("bench")
    click.echo(f"Saving to {folder / 'results.json'}", err=True)
    with kafka_broker(scale) if TICKWHEEL in systems else nullcontext() as kafka:
        rounds = Rounds(kafka, scale, folder / "results.json")
        for run in range(1, runs + 1):
            for session in sessions:
                rounds.run_session(session, run)
    return folder, rounds.results


if __name__ == "__main__":
    compare()
