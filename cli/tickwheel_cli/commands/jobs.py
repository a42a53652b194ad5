"""`tickwheel jobs`."""

from difflib import get_close_matches

import click

from tickwheel.replies import AttemptInfo
from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.options import json_option, page_options, read_page
from tickwheel_cli.output import (
    as_text,
    escape_lines,
    print_json,
    print_list,
    print_outcome,
    print_record,
    say,
    shorten,
)

STATUSES = ("scheduled", "pending", "processing", "completed", "deadletter", "cancelled", "skipped")
_ALSO_CALLED = {"failed": "deadletter", "running": "processing", "done": "completed", "queued": "pending"}


def _statuses(text: str) -> str:
    for word in text.split(","):
        if word not in STATUSES:
            nearest = _ALSO_CALLED.get(word) or next(iter(get_close_matches(word.lower(), STATUSES)), None)
            advice = f"did you mean {nearest}?" if nearest else f"choose from {', '.join(STATUSES)}"
            raise click.BadParameter(f"{word!r} is not a status; {advice}")
    return text


@click.group(cls=ListingGroup)
def jobs() -> None:
    """List, inspect, cancel and retry jobs."""


@jobs.command("list")
@click.option("--status", "statuses", type=_statuses, metavar="S[,S]", multiple=True, help=f"{', '.join(STATUSES)}.")
@click.option("--queue", metavar="Q", help="Only this queue's.")
@click.option("--type", "job_type", metavar="TYPE", help="Only those of this type.")
@page_options
@json_option
def list_jobs(
    statuses: tuple[str, ...], queue: str | None, job_type: str | None, limit: int, offset: int, as_json: bool
) -> None:
    """List jobs, newest first."""
    found = read_page(connect().list_jobs, limit, offset, status=statuses or None, queue_name=queue, type=job_type)
    rows = (
        [
            job.id,
            job.type,
            job.queue_name,
            job.status,
            job.next_attempt_at or job.scheduled_at,
            job.attempt,
            shorten(job.reason or job.last_error) if job.status != "completed" else None,
        ]
        for job in found
    )
    is_filtered = statuses or queue or job_type or offset
    when_empty = "No jobs match." if is_filtered else "No jobs yet. Submit one with: tickwheel submit TYPE '{}'"
    print_list(as_json, found, ["id", "type", "queue", "status", "due", "attempts", "note"], rows, when_empty)


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
def get(job_id: str, as_json: bool) -> None:
    """Show a job."""
    print_record(as_json, connect().get(job_id), leave_out=["job_type"])


@jobs.command()
@click.argument("job_id", metavar="ID")
@click.option("--force", is_flag=True, help="Stop the job even if it is running.")
@json_option
def cancel(job_id: str, force: bool, as_json: bool) -> None:
    """Cancel a job."""
    client = connect()
    client.cancel(job_id, force)
    job = client.get(job_id)
    print_outcome(as_json, job, f"Told {job_id} to stop." if job.status == "processing" else f"Cancelled {job_id}.")


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
def retry(job_id: str, as_json: bool) -> None:
    """Run a dead-lettered job again."""
    print_outcome(as_json, connect().retry(job_id), f"{job_id} will run again.")


@jobs.command()
@json_option
def stats(as_json: bool) -> None:
    """Count the jobs in each status."""
    print_record(as_json, connect().job_stats(), leave_out=["failed"])


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
def history(job_id: str, as_json: bool) -> None:
    """List what has happened to a job."""
    events = connect().job_history(job_id)
    rows = ([event.created_at, event.event_type, event.worker_id, event.details or None] for event in events)
    print_list(as_json, events, ["time", "event", "worker", "details"], rows, "Nothing has happened to it yet.")


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
def attempts(job_id: str, as_json: bool) -> None:
    """Show a job's attempts, with their errors and tracebacks."""
    found = connect().job_attempts(job_id)
    if as_json:
        print_json(found)
    else:
        print_attempts(found)


def print_attempts(found: list[AttemptInfo]) -> None:
    if not found:
        say("It has not started.")
    for each in found:
        took = f", after {(each.finished_at - each.started_at).total_seconds():g} s" if each.finished_at else ""
        say(f"Attempt {each.attempt}, started {as_text(each.started_at)} on {each.worker}: {each.status}{took}")
        for text in filter(None, [each.error, each.traceback, each.output]):
            click.echo(escape_lines(text, indent="    "))
