"""The command behind `make bench-scale`."""

import click

from loadtest.harness.cluster import kafka_broker
from loadtest.harness.output import new_folder
from loadtest.scale.crowds import idle, million, neighbours, rescue
from loadtest.scale.growth import growth
from loadtest.scale.herd import herd
from loadtest.scale.journal import journal, rebuild
from loadtest.scale.memory import memory
from loadtest.scale.order import key_rates, priorities
from loadtest.scale.search import search
from loadtest.scale.streams import streams

_BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        herd,
        idle,
        million,
        search,
        priorities,
        key_rates,
        neighbours,
        rescue,
        streams,
        memory,
        growth,
        journal,
        rebuild,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_BENCHMARKS)))
@click.option("--scale", type=click.FloatRange(0.01, 1), default=1.0, help="Shrink the work, for a trial.")
def at_scale(names: tuple[str, ...], scale: float) -> None:
    """Run the named benchmarks, or all of them."""
    path, failed = new_folder("scale") / "results.txt", []
    with path.open("w", buffering=1) as saved, kafka_broker(scale) as kafka:

        def say(line: str) -> None:
            click.echo(line)
            click.echo(line, saved)

        if scale < 1:
            say(f"A trial at {scale:g} of full size: these figures say nothing about the targets.")
        for name in names or _BENCHMARKS:
            say(f"{name}: {_BENCHMARKS[name].__doc__}")
            try:
                for line in _BENCHMARKS[name](kafka, scale):
                    say(f"  {line}")
            except Exception as error:  # whatever went wrong, the others go on
                say(f"  FAILED: {type(error).__name__}: {error}")
                failed.append(name)
    click.echo(f"Saved in {path}", err=True)
    if failed:
        raise click.ClickException(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    at_scale()
