"""`tickwheel explain`."""

import re
from datetime import datetime

import click

from tickwheel import Client, NotFound
from tickwheel.insights import Explanation
from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option, moment
from tickwheel_cli.output import print_json, say

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@click.command()
@click.argument("subject", metavar="JOB_OR_SCHEDULE")
@click.option("--at", type=moment, metavar="TIME", help="The schedule's due time to explain; by default its latest.")
@json_option
def explain(subject: str, at: datetime | None, as_json: bool) -> None:
    """Say why a job or a schedule's run ran, ran late, waits or did not run.

    Give a job's id, or a schedule's name or id. A job that is past retention is looked up in the audit log.
    """
    explanation = _ask(connect(), subject, at)
    if as_json:
        print_json(explanation)
        return
    say(explanation.summary)
    for heading, sentences in (("Details:", explanation.details), ("What to do:", explanation.advice)):
        if sentences:
            click.echo(f"\n{heading}")
            for sentence in sentences:
                say(f"  {sentence}")


def _ask(client: Client, subject: str, at: datetime | None) -> Explanation:
    # Schedules are tried first, because an unknown job costs a search of the audit log.
    try:
        return client.explain_schedule(subject, at=at)
    except NotFound as error:
        if not _ID.fullmatch(subject):
            raise
        if at is not None:
            error.add_note("If this is a job's id, leave out --at.")
            raise
    return client.explain_job(subject)
