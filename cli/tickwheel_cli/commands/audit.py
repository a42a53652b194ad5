"""`tickwheel audit`."""

from datetime import datetime
from typing import Any

import click

from tickwheel_cli.connection import connect
from tickwheel_cli.options import age_or_moment, json_option
from tickwheel_cli.output import print_list, shorten

_COLUMNS = ("at", "event", "job_id", "type", "schedule", "attempt")


@click.command()
@click.option("--job", "job_id", metavar="ID", help="Only this job's events.")
@click.option("--schedule", metavar="NAME", help="Only those of this schedule and its jobs.")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only those of jobs with this tag, as customer:4711.")
@click.option("--since", type=age_or_moment, metavar="TIME", help="From this time on, or from an age such as 2h.")
@click.option("--until", type=age_or_moment, metavar="TIME", help="Up to this time or age.")
@json_option
def audit(
    job_id: str | None,
    schedule: str | None,
    tags: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    as_json: bool,
) -> None:
    """List the audit log, oldest first: each attempt's outcome, each skip and miss, and what operators did.

    It shows the tenant of the API key. On a busy cluster, give --job or --since: the log holds 30 days.
    """
    if since and until and until < since:
        raise click.UsageError("--until is before --since; swap them")
    events = connect().audit(job_id=job_id, schedule=schedule, tag=tags or None, since=since, until=until)
    rows = ([*map(event.get, _COLUMNS), event.get("actor") or event.get("worker"), _note(event)] for event in events)
    headers = ["at", "event", "job", "type", "schedule", "attempt", "by", "note"]
    print_list(as_json, events, headers, rows, "The audit log has no such event.")


def _note(event: dict[str, Any]) -> str | None:
    if event["event"] == "missed" and not event.get("job_id"):
        more = f" and {event['count'] - 1:,} more" if event.get("count", 1) > 1 else ""
        return shorten(f"{event['scheduled_at']}{more}: {event['reason']}")
    if event["event"] == "priority_changed":
        return f"to {event['priority']}"
    if next_attempt := event.get("next_attempt_at"):
        return f"next attempt at {next_attempt}"
    subject = None if event.get("job_id") else event.get("queue_name") or event.get("api_key_id")
    return shorten(event.get("error") or event.get("reason") or subject)
