"""`tickwheel webhooks`."""

import sys
from functools import partial
from typing import Any, get_args

import click

from tickwheel.client.fields import WebhookFormat
from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.options import Command, changed_fields, json_option, page_options, read_page, together
from tickwheel_cli.output import print_list, print_outcome, print_record, shorten


def _webhook_options(command: Command) -> Command:
    return together(
        click.option("--event", "events", metavar="EVENT", multiple=True, help="As job.completed. May be repeated."),
        click.option("--secret", metavar="SECRET", help="Sign each delivery with this; - reads it from stdin."),
        click.option("--format", type=click.Choice(get_args(WebhookFormat)), help="The form of the body."),
        click.option("--enable/--disable", "enabled", default=None, help="A disabled webhook gets no events."),
    )(command)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["secret"] == "-":
        fields["secret"] = sys.stdin.read().strip()
    events = [name for each in fields["events"] for name in each.replace(",", " ").split()]
    return changed_fields(fields | {"events": events or None})


@click.group(cls=ListingGroup)
def webhooks() -> None:
    """Manage outgoing webhooks, which post events to your own addresses."""


@webhooks.command("list")
@json_option
def list_webhooks(as_json: bool) -> None:
    """List outgoing webhooks."""
    found = connect().list_webhooks()
    rows = ([each.id, each.name, each.url, ",".join(each.events), each.enabled, each.last_status] for each in found)
    print_list(as_json, found, ["id", "name", "url", "events", "enabled", "last"], rows, "There are no webhooks.")


@webhooks.command()
@click.argument("name")
@click.argument("url")
@_webhook_options
@json_option
def create(name: str, url: str, as_json: bool, **fields: Any) -> None:
    """Create a webhook and print its id."""
    if not fields["events"]:
        raise click.UsageError("give at least one --event, such as job.deadlettered")
    webhook = connect().create_webhook(name, url, **_given(fields))
    print_outcome(as_json, webhook, webhook.id)


@webhooks.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a webhook."""
    print_record(as_json, connect().get_webhook(id))


@webhooks.command()
@click.argument("id")
@click.option("--name", metavar="NAME", help="Its name.")
@click.option("--url", metavar="URL", help="Where it posts.")
@_webhook_options
@click.option("--no-secret", is_flag=True, help="Stop signing its deliveries.")
@json_option
def edit(id: str, no_secret: bool, as_json: bool, **fields: Any) -> None:
    """Change what is given."""
    if no_secret and fields["secret"]:
        raise click.UsageError("give --secret or --no-secret, not both")
    changes: dict[str, Any] = _given(fields) | ({"secret": None} if no_secret else {})
    print_record(as_json, connect().edit_webhook(id, **changes))


@webhooks.command()
@click.argument("id")
@json_option
def delete(id: str, as_json: bool) -> None:
    """Delete a webhook, and drop its deliveries that are waiting."""
    connect().delete_webhook(id)
    print_outcome(as_json, {"id": id, "deleted": True}, f"Deleted {id}.")


@webhooks.command()
@click.argument("id")
@json_option
def test(id: str, as_json: bool) -> None:
    """Send a test event. The exit status is 1 if the endpoint does not take it."""
    tried = connect().test_webhook(id)
    print_outcome(as_json, tried, tried.error or f"It answered {tried.status_code} in {tried.response_time_ms} ms.")
    if not tried.success:
        raise click.exceptions.Exit(1)


@webhooks.command()
@click.argument("id")
@click.option("--status", type=click.Choice(["pending", "success", "failed"]), help="Only those with this status.")
@page_options
@json_option
def deliveries(id: str, status: Any, limit: int, offset: int, as_json: bool) -> None:
    """List a webhook's deliveries, newest first."""
    found = read_page(partial(connect().webhook_deliveries, id, status=status), limit, offset)
    rows = ([each.id, each.created_at, each.event, each.status, each.attempts, shorten(each.error)] for each in found)
    print_list(as_json, found, ["id", "created", "event", "status", "attempts", "error"], rows, "There are none.")


@webhooks.command()
@click.argument("id")
@click.argument("delivery_id")
@json_option
def redeliver(id: str, delivery_id: str, as_json: bool) -> None:
    """Send a delivery again."""
    again = connect().redeliver(id, delivery_id)
    print_outcome(as_json, again, f"The delivery {again.delivery_id} is on its way.")
