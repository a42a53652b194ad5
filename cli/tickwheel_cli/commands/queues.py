"""`tickwheel queues`."""

from typing import Any

import click

from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.options import changed_fields, delete_jobs_option, duration, json_option, unset_option
from tickwheel_cli.output import print_list, print_outcome, print_record

_NOT_SHOWN = ("id", "enabled", "settings")


@click.group(cls=ListingGroup)
def queues() -> None:
    """List, limit, pause, resume and delete queues."""


@queues.command("list")
@json_option
def list_queues(as_json: bool) -> None:
    """List queues."""
    found = connect().list_queues()
    rows = (
        [each.queue_name, "paused" if each.paused else "active", each.rate_limit, each.pause_reason] for each in found
    )
    when_empty = "No queues yet. One is made when a job or schedule first names it."
    print_list(as_json, found, ["name", "state", "rate limit", "note"], rows, when_empty)


@queues.command()
@click.argument("name")
@json_option
def get(name: str, as_json: bool) -> None:
    """Show a queue's settings."""
    print_record(as_json, connect().get_queue(name), _NOT_SHOWN)


@queues.command()
@click.argument("name")
@json_option
def stats(name: str, as_json: bool) -> None:
    """Count a queue's jobs and workers."""
    print_record(as_json, connect().queue_stats(name))


@queues.command()
@click.argument("name")
@click.option("--rate-limit", type=float, metavar="N", help="Start at most N jobs a second, across the cluster.")
@click.option("--require-idempotency-key/--no-require-idempotency-key", default=None, help="Refuse jobs without one.")
@click.option("--max-retries", type=int, metavar="N", help="For jobs that give none.")
@click.option("--default-timeout", type=duration, metavar="DURATION", help="For jobs that give none.")
@unset_option
@json_option
def config(name: str, unset: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Change the settings given, and show them all."""
    fields, client = changed_fields(options, unset), connect()
    print_record(as_json, client.configure_queue(name, **fields) if fields else client.get_queue(name), _NOT_SHOWN)


@queues.command()
@click.argument("name")
@click.option("--reason", metavar="TEXT", help="Why, for whoever finds it paused.")
@json_option
def pause(name: str, reason: str | None, as_json: bool) -> None:
    """Stop a queue's jobs from starting. It still accepts new ones."""
    print_outcome(as_json, connect().pause_queue(name, reason), f"Paused {name}.")


@queues.command()
@click.argument("name")
@json_option
def resume(name: str, as_json: bool) -> None:
    """Let a paused queue's jobs start again."""
    print_outcome(as_json, connect().resume_queue(name), f"Resumed {name}.")


@queues.command()
@click.argument("name")
@delete_jobs_option
@json_option
def delete(name: str, delete_jobs: bool, as_json: bool) -> None:
    """Delete a queue, with its finished jobs and dead letters."""
    connect().delete_queue(name, delete_jobs=delete_jobs)
    print_outcome(as_json, {"name": name, "deleted": True}, f"Deleted {name}.")
