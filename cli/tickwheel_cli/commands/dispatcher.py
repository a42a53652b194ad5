"""`tickwheel dispatcher`."""

import click

from tickwheel_cli import service_options


@click.command()
@service_options.host
@service_options.health_port
def dispatcher(host: str, port: int | None) -> None:
    """Run a dispatcher, which sends due jobs to Kafka."""
    from tickwheel_cli.processes.launch import launch
    from tickwheel_dispatcher.service import serve

    launch("dispatcher", lambda: serve, host, port)
