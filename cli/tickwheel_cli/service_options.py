"""Options that the commands of the three services share."""

from collections.abc import Callable
from typing import Any

import click

host = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on; 0.0.0.0 is every interface."
)
health_port = click.option("--port", type=click.IntRange(1, 65535), help="Serve health and metrics on this port.")


def processes(help: str) -> Callable[[Any], Any]:
    return click.option("--processes", type=click.IntRange(1, 256), default=1, show_default=True, help=help)
