"""`tickwheel planner`."""

from functools import partial

import click

from tickwheel_cli import service_options


@click.command()
@service_options.host
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True, help="The port of the API.")
@service_options.grpc_port
@service_options.processes("Run this many planners, all on the one port.")
def planner(host: str, port: int, grpc_port: int | None, processes: int) -> None:
    """Run a planner, which serves the API and turns schedules into jobs."""
    service_options.check_grpc_port(grpc_port, port)
    from tickwheel_cli.processes.launch import Serve, launch

    def load() -> Serve:
        from tickwheel_planner.grpc_api import GrpcPort
        from tickwheel_planner.service import serve

        return partial(serve, grpc_port=GrpcPort(host, grpc_port, is_shared=processes > 1) if grpc_port else None)

    launch("planner", load, host, port, processes, grpc_port=grpc_port)
