"""`tickwheel schedules`."""

from datetime import datetime
from typing import Any

import click

from tickwheel.replies import ScheduleInfo
from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.options import (
    Command,
    changed_fields,
    duration,
    json_option,
    json_value,
    moment,
    page_options,
    read_page,
    run_options,
    short_month_option,
    together,
    unset_option,
)
from tickwheel_cli.output import (
    as_json_text,
    as_text,
    counted,
    print_list,
    print_outcome,
    print_record,
    say,
    shorten,
    warn,
)
from tickwheel_cli.workflow_file import jobs_by_name, workflow_file

# Beside a workflow these have no effect, since each of its jobs has its own.
_OF_ONE_JOB = ("max_retries", "max_lost_leases", "backoff", "timeout_seconds", "priority")


def _schedule_options(command: Command) -> Command:
    misfires = click.Choice(["latest", "all", "skip"])
    return together(
        click.option("--cron", "cron_expression", metavar="CRON", help='When to run, as "0 9 * * MON-FRI".'),
        click.option("--every", "every_seconds", type=duration, metavar="DURATION", help="An interval, as 30s or 1h."),
        click.option("--timezone", metavar="ZONE", help="An IANA name such as Asia/Tokyo."),
        short_month_option,
        click.option("--type", metavar="TYPE", help="The handler to run."),
        click.option("--payload", "payload_template", type=json_value, metavar="JSON", help="The payload's template."),
        click.option("--workflow", type=workflow_file, metavar="FILE", help="A workflow to start in place of one job."),
        click.option("--description", metavar="TEXT", help="What it is for."),
        click.option("--starts-at", type=moment, metavar="TIME", help="No run is due before this."),
        click.option("--ends-at", type=moment, metavar="TIME", help="No run is due after this."),
        click.option("--jitter", "jitter_seconds", type=duration, metavar="DURATION", help="Start up to this late."),
        click.option("--calendar", type=json_value, metavar="JSON", help='As {"holidays": "JP", "weekends": true}.'),
        click.option("--misfire", type=misfires, help="Which runs to make up for after an outage."),
        click.option(
            "--misfire-grace",
            "misfire_grace_seconds",
            type=duration,
            metavar="DURATION",
            help="A run later than this has misfired.",
        ),
        click.option("--misfire-limit", type=int, metavar="N", help="With --misfire all, make up for the newest N."),
        click.option("--metadata", type=json_value, metavar="JSON", help="An object to store with the schedule."),
        click.option("--owner", metavar="NAME", help="The app or config file that declares it."),
        run_options,
    )(command)


@click.group(cls=ListingGroup)
def schedules() -> None:
    """List, create, edit and run schedules."""


@schedules.command("list")
@click.option("--queue", metavar="Q", help="Only this queue's.")
@click.option("--active/--paused", "is_active", default=None, help="Only those that are active, or paused.")
@click.option("-q", "--text", "q", metavar="TEXT", help="Only those with each of these words in their name.")
@click.option("--sort", type=click.Choice(["newest", "name", "next_run"]), help="By default the newest come first.")
@page_options
@json_option
def list_schedules(
    queue: str | None, is_active: bool | None, q: str | None, sort: str | None, limit: int, offset: int, as_json: bool
) -> None:
    """List schedules."""
    found = read_page(connect().list_schedules, limit, offset, queue_name=queue, is_active=is_active, q=q, sort=sort)
    rows = (
        [each.name, each.cron_expression, each.timezone, each.type, each.queue_name, _state(each), each.next_run_at]
        for each in found
    )
    when_empty = 'No schedules yet. Make one with: tickwheel schedules create NAME --cron "0 9 * * *" --type TYPE'
    if queue or q or offset or is_active is not None:
        when_empty = "No schedules match."
    print_list(as_json, found, ["name", "when", "zone", "type", "queue", "state", "next run"], rows, when_empty)


@schedules.command()
@click.argument("name")
@json_option
def get(name: str, as_json: bool) -> None:
    """Show a schedule."""
    schedule = connect().get_schedule(name)
    print_record(as_json, schedule, leave_out=["dropped_runs", "workflow", *(_OF_ONE_JOB if schedule.workflow else ())])
    if schedule.workflow and not as_json:
        say("")
        say("Each run starts a workflow of these jobs:")
        for member, fields in jobs_by_name(schedule.workflow).items():
            say(f"    {member}: {as_json_text(fields)}")


@schedules.command()
@click.argument("name")
@_schedule_options
@json_option
def create(name: str, as_json: bool, **options: Any) -> None:
    """Create a schedule.

    For example: tickwheel schedules create daily-sales --cron "0 9 * * *" --timezone Asia/Tokyo --type report
    """
    fields = changed_fields(options)
    if ("cron_expression" in fields) == ("every_seconds" in fields):
        raise click.UsageError("give either --cron or --every")
    _print_changed(as_json, "Created", connect().create_schedule(name, **fields))


@schedules.command()
@click.argument("name")
@_schedule_options
@unset_option
@json_option
def edit(name: str, unset: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Change the fields given, and keep the rest."""
    if not (fields := changed_fields(options, unset)):
        raise click.UsageError("give at least one option to change")
    _print_changed(as_json, "Edited", connect().edit_schedule(name, **fields))


@schedules.command()
@click.argument("name")
@click.argument("new_name")
@json_option
def rename(name: str, new_name: str, as_json: bool) -> None:
    """Give a schedule a new name. It keeps its id, key, history and times."""
    _print_changed(as_json, "Renamed to", connect().rename_schedule(name, new_name))


@schedules.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a schedule."""
    connect().delete_schedule(name)
    print_outcome(as_json, {"name": name, "deleted": True}, f"Deleted {name}.")


@schedules.command()
@click.argument("name")
@json_option
def pause(name: str, as_json: bool) -> None:
    """Stop a schedule from making jobs."""
    paused = connect().pause_schedule(name)
    print_outcome(as_json, paused, f"Paused {name}.")
    warn(paused.warnings)


@schedules.command()
@click.argument("name")
@json_option
def resume(name: str, as_json: bool) -> None:
    """Let a paused schedule go on. Nothing from the pause is run."""
    _print_changed(as_json, "Resumed", connect().resume_schedule(name))


@schedules.command()
@click.argument("name")
@click.option("--at", "--scheduled-at", type=moment, metavar="TIME", help="The nominal time to run it as.")
@json_option
def trigger(name: str, at: datetime | None, as_json: bool) -> None:
    """Run a schedule now. Exits 1 if its key makes it skip the run."""
    run = connect().trigger_schedule(name, scheduled_at=at)
    print_outcome(as_json, run, ": ".join(filter(None, [f"{run.job_id} is {run.status}", run.reason])))
    if run.status == "skipped":
        raise click.exceptions.Exit(1)


@schedules.command()
@click.argument("name")
@click.option("--from", "start", type=moment, metavar="TIME", required=True, help="The start of the range.")
@click.option("--to", "end", type=moment, metavar="TIME", required=True, help="The end of the range.")
@click.option("--force", is_flag=True, help="Also run times that are done, or too old to be in the history.")
@json_option
def backfill(name: str, start: datetime, end: datetime, force: bool, as_json: bool) -> None:
    """Run the occurrences of a range of time."""
    reply = connect().backfill_schedule(name, start, end, force=force)
    left_out = f"; left out {len(reply.left_out):,} completed or under way" if reply.left_out else ""
    print_outcome(as_json, reply, f"Made {counted(reply.created_count, 'job')}{left_out}.")
    warn(reply.warnings)


@schedules.command()
@click.argument("name")
@page_options
@json_option
def history(name: str, limit: int, offset: int, as_json: bool) -> None:
    """List a schedule's due times and their outcomes, newest first."""
    runs = read_page(connect().schedule_history, limit, offset, name=name)
    rows = (
        [
            run.scheduled_at,
            run.status,
            run.job_id,
            run.started_at if run.started else None,
            run.completed_at,
            shorten(run.reason or run.error_message),
        ]
        for run in runs
    )
    print_list(as_json, runs, ["due", "status", "job", "started", "ended", "note"], rows, "It has not been due yet.")


def _state(schedule: ScheduleInfo) -> str:
    if schedule.error:
        return "damaged"
    if not schedule.is_active:
        return "paused"
    return "active" if schedule.next_run_at else "ended"


def _print_changed(as_json: bool, verb: str, schedule: ScheduleInfo) -> None:
    outlook = (
        f"it next runs at {as_text(schedule.next_run_at)}" if schedule.next_run_at else f"it is {_state(schedule)}"
    )
    print_outcome(as_json, schedule, f"{verb} {schedule.name}; {outlook}.")
    warn(schedule.warnings)
