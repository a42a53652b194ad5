"""The command behind `make loadtest`."""

import subprocess
import sys
from pathlib import Path

import click

from loadtest.harness.cluster import Tickwheel, kafka_broker
from loadtest.harness.output import ROOT, new_folder

_FILES = ("steady_mix", "herd", "hot_key")
# This allows for starting, the last requests, and waiting for the last jobs.
_SPARE_SECONDS = 150


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_FILES))
@click.option("--users", type=click.IntRange(2, 1000), default=20, show_default=True)
@click.option(
    "--seconds",
    type=click.IntRange(1, 3600),
    default=75,
    show_default=True,
    help="A herd needs the top of a minute within the run.",
)
def load_test(names: tuple[str, ...], users: int, seconds: int) -> None:
    """Start a cluster on loopback, and run the named Locust files against it together, or all of them."""
    report = new_folder("locust") / "report.html"
    files = ",".join(str(Path(__file__).with_name(f"{name}.py")) for name in dict.fromkeys(names or _FILES))
    with kafka_broker(warmth=0.25) as kafka, Tickwheel(500, kafka) as system:
        system.warm_up(2000)
        for path in system.starts.directory.iterdir():
            path.write_bytes(b"")  # Locust numbers its jobs from 0 again
        options = {
            "--locustfile": files,
            "--host": system.url,
            "--users": users,
            "--spawn-rate": users,
            "--run-time": seconds,
            "--stop-timeout": 15,
            "--html": report,
        }
        arguments = ["--headless", "--only-summary", *(f"{name}={value}" for name, value in options.items())]
        command = [sys.executable, "-m", "locust", *arguments]
        ended = subprocess.run(command, env=system.env, cwd=ROOT, timeout=seconds + _SPARE_SECONDS)
    if report.exists():
        click.echo(f"The report is {report}")
    sys.exit(ended.returncode)


if __name__ == "__main__":
    load_test()
