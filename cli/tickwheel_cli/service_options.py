"""Options that the commands of the three services share."""

from collections.abc import Callable
from typing import Any

import click

host = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on; 0.0.0.0 is every interface."
)
health_port = click.option("--port", type=click.IntRange(1, 65535), help="Serve health and metrics on this port.")
grpc_port = click.option(
    "--grpc-port", type=click.IntRange(1, 65535), help="Also serve gRPC, on this port. Needs the extra `grpc`."
)


def check_grpc_port(grpc_port: int | None, port: int) -> None:
    if grpc_port is None:
        return
    if grpc_port == port:
        raise click.UsageError(f"--grpc-port needs a port of its own, and {port} is the HTTP API's")
    from tickwheel_planner.grpc_api import require_extra

    require_extra()


def processes(help: str) -> Callable[[Any], Any]:
    return click.option("--processes", type=click.IntRange(1, 256), default=1, show_default=True, help=help)
