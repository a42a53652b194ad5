"""`tickwheel planner`."""

import click

from tickwheel_cli import service_options


@click.command()
@service_options.host
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True, help="The port of the API.")
@service_options.processes("Run this many planners, all on the one port.")
def planner(host: str, port: int, processes: int) -> None:
    """Run a planner, which serves the API and turns schedules into jobs."""
    from tickwheel_cli.processes.launch import Serve, launch

    def load() -> Serve:
        from tickwheel_planner.service import serve

        return serve

    launch("planner", load, host, port, processes)
