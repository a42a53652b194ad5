"""`tickwheel events`."""

import click

from tickwheel_cli.connection import RETRY_SECONDS_WHILE_WAITING, connect
from tickwheel_cli.options import json_option
from tickwheel_cli.output import as_json_text, say

_SHOWN = ("job_id", "job_type", "workflow_id", "worker_id", "queue_name", "status", "error", "message")


@click.command()
@click.option("--queue", "queue_name", metavar="Q", help="Only this queue's.")
@click.option("--job", "job_id", metavar="ID", help="Only this job's.")
@click.option("--workflow", "workflow_id", metavar="ID", help="Only those of this workflow and its jobs.")
@json_option
def events(as_json: bool, **filters: str | None) -> None:
    """Print live events as they happen, one on each line, until interrupted."""
    with connect(RETRY_SECONDS_WHILE_WAITING).events(**filters) as stream:
        for event in stream:
            if as_json:
                click.echo(as_json_text(event.model_dump()))
            else:
                facts = (f"{name}={event.data[name]}" for name in _SHOWN if event.data.get(name))
                say(" ".join([event.data.get("timestamp", "-"), event.type, *facts]))
