"""`tickwheel jobs`."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import click

from tickwheel import NotFound
from tickwheel.replies import AttemptInfo, JobInfo, StepInfo
from tickwheel_cli.commands.job_logs import logs
from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.job_filters import (
    change_matching,
    check_choice,
    given_filters,
    job_filters,
    matching_options,
    order_option,
)
from tickwheel_cli.options import Command, duration, json_option, moment, page_options, read_page, together
from tickwheel_cli.output import (
    as_json_text,
    as_text,
    escape_lines,
    print_json,
    print_list,
    print_outcome,
    print_record,
    print_table,
    say,
    shorten,
)

_STEP_HEADERS = ["step", "kind", "status", "until", "workflow", "result"]


@click.group(cls=ListingGroup)
def jobs() -> None:
    """Find, inspect, cancel, retry and move jobs."""


@jobs.command("list")
@job_filters
@order_option
@page_options
@json_option
def list_jobs(order_dir: str | None, limit: int, offset: int, as_json: bool, **options: Any) -> None:
    """List jobs, newest first."""
    filters = given_filters(options)
    found = read_page(connect().list_jobs, limit, offset, order_dir=order_dir, **filters)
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
    when_empty = "No jobs match." if filters or offset else "No jobs yet. Submit one with: tickwheel submit TYPE '{}'"
    print_list(as_json, found, ["id", "type", "queue", "status", "due", "attempts", "note"], rows, when_empty)


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
def get(job_id: str, as_json: bool) -> None:
    """Show a job, with its steps and waits."""
    client = connect()
    job = client.get(job_id)
    print_record(as_json, job, leave_out=["job_type"])
    # A planner of the last release has no route for steps.
    with suppress(NotFound):
        if not as_json and (found := client.job_steps(job_id)):
            say("")
            print_table(_STEP_HEADERS, map(_step_row, found))


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
def steps(job_id: str, as_json: bool) -> None:
    """List a job's steps, its waits, and the signals that it has yet to ask for."""
    found = connect().job_steps(job_id)
    print_list(as_json, found, _STEP_HEADERS, map(_step_row, found), "It has no steps yet.")


jobs.add_command(logs)


def _step_row(step: StepInfo) -> list[Any]:
    result = None if step.result is None else shorten(as_json_text(step.result))
    return [step.name, step.kind, step.status, step.until, step.workflow_id, result]


@jobs.command()
@click.argument("job_id", metavar="[ID]", required=False)
@click.option("--force", is_flag=True, help="Stop the job even if it is running. It needs an id.")
@click.option("--free-idempotency-key", "frees_key", is_flag=True, help="Let its idempotency key make a new job.")
@matching_options
@json_option
def cancel(
    job_id: str | None, force: bool, frees_key: bool, dry_run: bool, yes: bool, as_json: bool, **options: Any
) -> None:
    """Cancel a job, or all the waiting jobs that match: tickwheel jobs cancel --tag customer:4711"""
    check_choice(job_id, dry_run, options)
    if job_id is None and force:
        raise click.UsageError("--force needs an id; a filter leaves running jobs alone")
    client, verbs = connect(), ("Cancel", "Cancelled")
    if job_id is None:
        change = partial(client.cancel_many, free_idempotency_key=frees_key)
        change_matching(change, "cancelled_count", verbs, dry_run, yes, as_json, options)
        return
    client.cancel(job_id, force, free_idempotency_key=frees_key)
    job = client.get(job_id)
    outcome = f"Told {job_id} to stop." if job.status == "processing" else f"Cancelled {job_id}."
    freed = " Its idempotency key can make a new job." if frees_key and job.idempotency_key else ""
    print_outcome(as_json, job, outcome + freed)


def clearing_options(command: Command) -> Command:
    return together(
        click.option("--clear-step", "steps", metavar="NAME", multiple=True, help="Run this step again; repeatable."),
        click.option("--clear-all-steps", "all_steps", is_flag=True, help="Run all its steps again."),
    )(command)


def retry_one(job_id: str, steps: tuple[str, ...], all_steps: bool) -> JobInfo:
    if steps and all_steps:
        raise click.UsageError("give --clear-step or --clear-all-steps, not both")
    return connect().retry(job_id, clear_steps=steps or all_steps)


@jobs.command()
@click.argument("job_id", metavar="[ID]", required=False)
@clearing_options
@matching_options
@json_option
def retry(
    job_id: str | None, steps: tuple[str, ...], all_steps: bool, dry_run: bool, yes: bool, as_json: bool, **options: Any
) -> None:
    """Run a dead-lettered job again, or all the dead letters that match."""
    check_choice(job_id, dry_run, options)
    if job_id is None and (steps or all_steps):
        raise click.UsageError("clearing steps needs one id, and no filter")
    if job_id is None:
        change_matching(connect().retry_many, "retried_count", ("Retry", "Retried"), dry_run, yes, as_json, options)
    else:
        print_outcome(as_json, retry_one(job_id, steps, all_steps), f"{job_id} will run again.")


@jobs.command()
@click.argument("job_id", metavar="[ID]", required=False)
@click.option("--to", "new", type=int, metavar="N", required=True, help="From -100 to 100; higher starts first.")
@matching_options
@json_option
def priority(job_id: str | None, new: int, dry_run: bool, yes: bool, as_json: bool, **options: Any) -> None:
    """Give a priority to a job, or to all the waiting jobs that match: tickwheel jobs priority ID --to 10"""
    check_choice(job_id, dry_run, options)
    if job_id is None:
        change, verbs = partial(connect().set_priority_many, new), ("Reprioritise", "Reprioritised")
        change_matching(change, "reprioritized_count", verbs, dry_run, yes, as_json, options)
    else:
        reply = connect().set_priority(job_id, new)
        print_outcome(as_json, reply, f"{job_id} has the priority {new}; it had {reply.old_priority}.")


@jobs.command()
@click.argument("job_id", metavar="ID")
@click.option("--at", type=moment, metavar="TIME", help="Run at this time, as 2027-01-04T09:00:00+09:00.")
@click.option("--in", "delay", type=duration, metavar="DURATION", help="Run after this long; 0 is now.")
@json_option
def reschedule(job_id: str, at: datetime | None, delay: float | None, as_json: bool) -> None:
    """Move a job, or its next retry, to another time."""
    if (at is None) == (delay is None):
        raise click.UsageError("give one of --at and --in")
    job = connect().reschedule(job_id, at, delay=delay)
    print_outcome(as_json, job, f"{job_id} is due at {as_text(job.next_attempt_at or job.started_at)}.")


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
