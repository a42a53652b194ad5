"""`tickwheel dlq`."""

import sys
from typing import Any

import click

from tickwheel import NotFound
from tickwheel.replies import DeadLettersRetried
from tickwheel_cli.commands.jobs import clearing_options, print_attempts, retry_one
from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.job_filters import dead_letter_filters, given_filters, order_option
from tickwheel_cli.options import Command, age_or_moment, changed_fields, json_option, page_options, read_page, together
from tickwheel_cli.output import counted, print_json, print_list, print_outcome, print_record, remark, shorten

_MOST_AT_ONCE = 10_000


def _selection_options(command: Command) -> Command:
    most = click.IntRange(1, _MOST_AT_ONCE)
    return together(
        click.argument("job_ids", metavar="[ID]...", nargs=-1),
        click.option("--queue", "queue_name", metavar="Q", help="Those of this queue."),
        click.option("--type", metavar="TYPE", help="Those of this type."),
        click.option("--older-than", type=age_or_moment, metavar="AGE", help="Those older than 7d, or than a time."),
        click.option("--all", "everything", is_flag=True, help="Every dead letter."),
        click.option("--limit", type=most, metavar="N", default=_MOST_AT_ONCE, show_default=True, help="At most N."),
    )(command)


@click.group(cls=ListingGroup)
def dlq() -> None:
    """List, retry and purge dead letters: jobs that failed for good."""


@dlq.command("list")
@dead_letter_filters
@order_option
@page_options
@json_option
def list_dead_letters(order_dir: str | None, limit: int, offset: int, as_json: bool, **options: Any) -> None:
    """List dead letters, newest first."""
    filters = given_filters(options)
    found = read_page(connect().list_dead_letters, limit, offset, order_dir=order_dir, **filters)
    rows = (
        [job.id, job.type, job.queue_name, job.completed_at, job.attempt, shorten(job.last_error or job.reason)]
        for job in found
    )
    when_empty = "No dead letters match." if filters or offset else "No dead letters."
    print_list(as_json, found, ["id", "type", "queue", "failed", "attempts", "error"], rows, when_empty)
    _mention_moved()


@dlq.command()
@click.argument("job_id", metavar="ID")
@json_option
def get(job_id: str, as_json: bool) -> None:
    """Show a dead letter and its attempts."""
    client = connect()
    job = client.get(job_id)
    if job.status != "deadletter":
        raise NotFound(f"{job_id} is {job.status}, not a dead letter; see it with: tickwheel jobs get {job_id}")
    attempts = client.job_attempts(job_id)
    if as_json:
        print_json({**dict(job), "attempts": attempts})
    else:
        print_record(False, job, leave_out=["job_type"])
        click.echo()
        print_attempts(attempts)


@dlq.command()
@_selection_options
@clearing_options
@json_option
def retry(
    job_ids: tuple[str, ...],
    everything: bool,
    limit: int,
    steps: tuple[str, ...],
    all_steps: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Run dead letters again, by id or by filter."""
    filters = _checked_filters(job_ids, everything, filters)
    if steps or all_steps:
        if len(job_ids) != 1 or filters:
            raise click.UsageError("clearing steps needs one id, and no filter")
        job = retry_one(job_ids[0], steps, all_steps)
        reply = DeadLettersRetried(retried_count=1, retried_jobs=[job.id], skipped_jobs=[])
    else:
        reply = connect().retry_dead_letters(job_ids or None, limit=limit, **filters)
    print_outcome(as_json, reply, f"{counted(reply.retried_count, 'job')} will run again.")
    _account_for(job_ids, reply.retried_count, limit)


@dlq.command()
@_selection_options
@click.option("--yes", "-y", is_flag=True, help="Do not ask before purging by filter.")
@json_option
def purge(job_ids: tuple[str, ...], everything: bool, limit: int, yes: bool, as_json: bool, **filters: Any) -> None:
    """Delete dead letters for good, by id or by filter."""
    filters = _checked_filters(job_ids, everything, filters)
    if not (job_ids or yes):
        if not sys.stdin.isatty():
            raise click.UsageError("purging by filter cannot be undone; add --yes to go ahead")
        click.confirm(f"Delete every dead letter{' that matches' if filters else ''}?", abort=True, err=True)
    reply = connect().purge_dead_letters(job_ids or None, limit=limit, **filters)
    print_outcome(as_json, reply, f"Purged {counted(reply.purged_count, 'dead letter')}.")
    _account_for(job_ids, reply.purged_count, limit)


def _checked_filters(job_ids: tuple[str, ...], everything: bool, options: dict[str, Any]) -> dict[str, Any]:
    filters = changed_fields(options)
    if not (job_ids or filters or everything):
        raise click.UsageError("say which: ids, a filter (--queue, --type, --older-than) or --all")
    return filters


def _account_for(job_ids: tuple[str, ...], done: int, limit: int) -> None:
    if done < len(set(job_ids)):
        raise NotFound(f"{len(set(job_ids)) - done} of the ids given did not name a dead letter that matches")
    if done == limit and not job_ids:
        remark(f"That is the limit of {limit:,}, so there may be more: run this again.")
    if not job_ids:
        _mention_moved()


def _mention_moved() -> None:
    if moved := connect().job_stats().moved_dead_letters:
        remark(f"Not included: {counted(moved, 'older dead letter')} in Kafka. Get, retry or purge those by id.")
