"""The command behind `make soak`."""

import time
from dataclasses import asdict
from pathlib import Path

import click
import psutil

from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import Tickwheel, kafka_broker
from loadtest.harness.output import new_folder, save_json
from loadtest.soak import report
from loadtest.soak.periods import Period, Soak
from tickwheel import TickwheelError
from tickwheel.internal.model.settings import Settings


@click.command()
@click.option("--seconds", type=click.IntRange(10, 86_400), default=600, show_default=True)
@click.option("--rate", type=click.IntRange(10), default=5000, show_default=True, help="Jobs a second.")
@click.option(
    "--keep-finished",
    type=click.IntRange(1),
    default=Settings.keep_finished_jobs,
    show_default=True,
    help="TICKWHEEL_KEEP_FINISHED_JOBS. Redis grows until it holds this many, so a short soak needs fewer.",
)
@click.option(
    "--charts",
    "chart_folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to draw the chart.  [default: beside the results]",
)
def soak(seconds: int, rate: int, keep_finished: int, chart_folder: Path | None) -> None:
    """Run jobs at a steady rate, and judge whether lateness drifts and whether memory levels off."""
    folder = new_folder("soak")
    periods: list[Period] = []
    settings = {"TICKWHEEL_KEEP_FINISHED_JOBS": str(keep_finished)}
    with kafka_broker(min(1, seconds / 600)) as kafka, Tickwheel(500, kafka, settings) as system:
        system.warm_up(rate * 2)
        run, cpu_before, began = Soak(system, rate, seconds), time.process_time(), time.monotonic()
        try:
            for period in run.run():
                periods.append(period)
                save_json(folder / "results.json", [asdict(each) for each in periods])
                click.echo(report.table(periods).splitlines()[-1] if periods[1:] else report.table(periods), err=True)
        except (BrokenRun, TickwheelError) as error:
            raise click.ClickException(f"{error}\nThe periods so far are in {folder}") from None
        share = (time.process_time() - cpu_before) / (time.monotonic() - began)
        megabytes = psutil.Process().memory_info().rss / 1e6

    faults = run.checker.final_faults
    claims = {
        f"No job was lost, doubled or early{''.join(f' ({fault})' for fault in faults)}": not faults,
        f"The producer kept up (its least lead was {run.least_lead_seconds:.1f} s)": run.least_lead_seconds > 0,
        **report.judge(periods),
    }
    report.draw(periods, (chart_folder or folder) / "soak.svg")
    parts = [
        f"{rate:,} jobs a second for {seconds} s, with `TICKWHEEL_KEEP_FINISHED_JOBS` at {keep_finished:,}. "
        f"The producer used {share:.0%} of a core and {megabytes:.0f} MB.",
        "![Lateness and memory through the soak](images/soak.svg)",
        report.table(periods),
        report.verdicts(claims),
    ]
    (folder / "tables.md").write_text(text := "\n\n".join(parts) + "\n")
    click.echo(f"\n{text}")
    click.echo(f"The results and table are in {folder}, and the chart in {chart_folder or folder}", err=True)
    if faults:
        raise click.ClickException(f"of its jobs, {'; '.join(faults)}")


if __name__ == "__main__":
    soak()
