"""The command behind `make bench-versions`: the same work on several versions of Tickwheel, in turns."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import click

from loadtest.compare.workloads import WORKS
from loadtest.harness.cluster import Tickwheel, kafka_broker
from loadtest.harness.last_release import PACKAGE_FOLDERS, extract
from loadtest.harness.output import markdown_table
from loadtest.scale.herd import time_one_herd
from tickwheel.errors import SetupError
from tickwheel_cli.local import KafkaCluster

_HERD = "herd"
_WARM_UP_JOBS = 10_000
_SHOWN = ("starts_per_second", "submits_per_second", "median_ms", "p99_ms", "link_ms", "percent", "cpu_us")


@click.command()
@click.argument("versions", nargs=-1, required=True)
@click.option(
    "--work",
    "-w",
    "works",
    multiple=True,
    type=click.Choice([*WORKS, _HERD]),
    default=["burst", "1k", "5k"],
    show_default=True,
)
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True, help="Their median is reported.")
@click.option("--scale", type=click.FloatRange(0.01, 1), default=1.0, help="Shrink the work, for a trial.")
@click.option("--replica", is_flag=True, help="Give Redis a replica.")
def compare_versions(versions: tuple[str, ...], works: tuple[str, ...], runs: int, scale: float, replica: bool) -> None:
    """Run each version's services in turn, and compare them with the first's.

    A version is a git revision, or a folder with a checkout such as `.`. Settings may follow it, as in
    `.,REDIS_WAIT_REPLICAS=0`. All use this checkout's installed libraries and its client.
    """
    figures: defaultdict[tuple[str, str], defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        environments = {version: stack.enter_context(_environment(version)) for version in versions}
        kafka = stack.enter_context(kafka_broker(scale))
        for run in range(runs):
            for work in works:
                # The order rotates, so that no version always follows the same one.
                for version in versions[run % len(versions) :] + versions[: run % len(versions)]:
                    measured = _measure(kafka, environments[version], work, scale, replica)
                    click.echo(f"run {run + 1}, {work}, {version}: {measured}", err=True)
                    for name, value in measured.items():
                        figures[work, name][version].append(value)
    rows = [
        [f"{work}: {name}", *(_cell(by_version[version], by_version[versions[0]]) for version in versions)]
        for (work, name), by_version in figures.items()
    ]
    click.echo(markdown_table(["Median (range), and ratio to the first", *versions], rows))


@contextmanager
def _environment(version: str) -> Iterator[dict[str, str]]:
    source, *settings = version.split(",")
    if not all("=" in setting for setting in settings):
        raise click.BadParameter(f"{version}: a setting is written NAME=VALUE")
    with _import_path(source) as path:
        yield {"PYTHONPATH": path} | dict(f"TICKWHEEL_{setting}".split("=", 1) for setting in settings)


@contextmanager
def _import_path(version: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="tickwheel-version-") as scratch:
        checkout = Path(version).resolve()
        if not (checkout / "pyproject.toml").exists():
            try:
                extract(version, checkout := Path(scratch))
            except SetupError:
                raise click.BadParameter(f"{version} is neither a checkout nor a git revision") from None
        yield ":".join(str(checkout / folder) for folder in PACKAGE_FOLDERS)


def _measure(kafka: KafkaCluster, env: dict[str, str], work: str, scale: float, replica: bool) -> dict[str, float]:
    system = Tickwheel(1000 if work == _HERD else WORKS[work].concurrency, kafka, env)
    system.has_replica = replica
    with system:
        warm_up = system.warm_up_flows if work in WORKS and WORKS[work].has_workflows else system.warm_up
        warm_up(max(100, round(_WARM_UP_JOBS * scale)))
        if work == _HERD:
            count = round(20_000 * scale)
            return {"starts_per_second": round(count / time_one_herd(system, count))}
        figures = WORKS[work].measure(system, scale).figures
    if used := [value for name, value in figures.items() if "_us." in name]:
        figures["cpu_us"] = sum(used)
    return {name: round(figures[name], 2) for name in _SHOWN if name in figures}


def _cell(values: list[float], reference: list[float]) -> str:
    def text(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"

    return (
        f"{text(median(values))} ({text(min(values))} to {text(max(values))}), {median(values) / median(reference):.2f}"
    )


if __name__ == "__main__":
    compare_versions()
