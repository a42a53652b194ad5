"""Tickwheel against BullMQ, in turn on the same cores: a burst of delayed jobs, and lateness at a steady rate."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

import click
from tabulate import tabulate

from loadtest.starts import Timings
from loadtest.systems import BullMQ, System, Tickwheel, kafka_broker, wait_until_quiet

_WARM_UP_JOBS = 10_000
_STEADY_SECONDS = 10


@click.command()
@click.option("--runs", default=3, show_default=True, help="The median of this many is reported.")
@click.option("--jobs", default=80_000, show_default=True, help="The size of the burst.")
@click.option("--rate", default=1000, show_default=True, help="Jobs due each second in the steady run.")
def compare(runs: int, jobs: int, rate: int) -> None:
    """Measure both systems, and print medians with their ratio."""
    figures: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def measure(system: System, work: Callable[[System], Timings], **readings: Callable[[Timings], float]) -> None:
        name = type(system).__name__
        with system:
            system.run(_WARM_UP_JOBS, lead_seconds=3)
            wait_until_quiet()
            timings = work(system)
            cpu = ", ".join(f"{process} {used:.0f}" for process, used in system.cpu_us_per_job.items())
        for label, read in readings.items():
            figures[label][name].append(read(timings))
            click.echo(f"{name}: {label} {read(timings):,.1f} (CPU µs a job: {cpu})", err=True)

    with kafka_broker() as kafka:
        # A broker that has been up a while has compiled its hot code, so one burst goes unmeasured.
        with Tickwheel(1000, kafka) as warming:
            warming.run(jobs, lead_seconds=2 + jobs / warming.submits_per_second)
        for _ in range(runs):
            # Each concurrency is the best known for each kind of work.
            for system in (Tickwheel(1000, kafka), BullMQ(500)):
                measure(
                    system,
                    lambda system: system.run(jobs, lead_seconds=2 + jobs / system.submits_per_second),
                    burst_starts_per_second=lambda timings: timings.starts_per_second,
                )
            for system in (Tickwheel(500, kafka), BullMQ(10 if rate <= 1000 else 30)):
                measure(
                    system,
                    lambda system: system.run(rate * _STEADY_SECONDS, lead_seconds=2 + rate / 500, per_second=rate),
                    steady_median_lateness_ms=lambda timings: timings.percentile(0.5),
                    steady_p99_lateness_ms=lambda timings: timings.percentile(0.99),
                )

    rows = []
    for label, of_system in figures.items():
        ours, theirs = median(of_system["Tickwheel"]), median(of_system["BullMQ"])
        rows.append((label.replace("_", " "), f"{ours:,.1f}", f"{theirs:,.1f}", f"{ours / theirs:.2f}"))
    click.echo(tabulate(rows, headers=("", "Tickwheel", "BullMQ", "ratio"), disable_numparse=True))


if __name__ == "__main__":
    compare()
