"""`tickwheel workflows`."""

from pathlib import Path

import click

from tickwheel.replies import WorkflowInfo
from tickwheel_cli.connection import RETRY_SECONDS_WHILE_WAITING, connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.options import json_option, page_options, read_page
from tickwheel_cli.output import (
    counted,
    print_json,
    print_list,
    print_outcome,
    print_record,
    print_table,
    remark,
    say,
    shorten,
)
from tickwheel_cli.workflow_file import workflow_file

_STATUSES = click.Choice(["pending", "running", "completed", "failed", "cancelled"])
_MOST_JOBS_SHOWN = 50
_MOST_NAMED = 3
# When not all jobs are shown, those that say most about the workflow come first.
_TELLING_FIRST = ("deadletter", "processing", "pending", "cancelled", "scheduled", "skipped", "completed")


@click.group(cls=ListingGroup)
def workflows() -> None:
    """List, submit, cancel and retry workflows."""


@workflows.command("list")
@click.option("--status", type=_STATUSES, help="Only those with this status.")
@page_options
@json_option
def list_workflows(status: str | None, limit: int, offset: int, as_json: bool) -> None:
    """List workflows, newest first."""
    found = read_page(connect().list_workflows, limit, offset, status=status)
    rows = ([each.id, each.name, each.status, each.created_at, _progress(each)] for each in found)
    when_empty = "No workflows yet. Submit one with: tickwheel workflows submit FILE"
    if status or offset:
        when_empty = "No workflows match."
    print_list(as_json, found, ["id", "name", "status", "created", "progress"], rows, when_empty)


@workflows.command()
@click.argument("workflow_id", metavar="ID")
@click.option("--all", "shows_all", is_flag=True, help=f"List every job, even beyond {_MOST_JOBS_SHOWN}.")
@json_option
def show(workflow_id: str, shows_all: bool, as_json: bool) -> None:
    """Show a workflow and its jobs."""
    workflow = connect().get_workflow(workflow_id)
    print_record(as_json, workflow, leave_out=["jobs", "dependencies", "is_brief"])
    if as_json:
        return
    jobs = workflow.jobs
    if len(jobs) > _MOST_JOBS_SHOWN and not shows_all:
        jobs = sorted(jobs, key=lambda job: _TELLING_FIRST.index(job.status))[:_MOST_JOBS_SHOWN]
    say("")
    rows = (
        [job.name, job.id, job.type, job.status, _needs(job.depends_on, job.dependency_mode), shorten(job.reason)]
        for job in jobs
    )
    print_table(["name", "job", "type", "status", "depends on", "note"], rows)
    if left_out := len(workflow.jobs) - len(jobs):
        remark(f"--all lists the other {counted(left_out, 'job')} too.")


@workflows.command()
@click.argument("file")
@click.option("--wait", is_flag=True, help="Wait for the workflow to end, and exit 1 unless it completed.")
@click.option("--idempotency-key", metavar="TEXT", help="A repeat with the same text returns the first workflow.")
@json_option
def submit(file: str, wait: bool, idempotency_key: str | None, as_json: bool) -> None:
    """Submit a workflow and print its id.

    FILE is JSON, YAML if it is named .yaml or .yml, or - for JSON on stdin. A workflow with no name gets the file's.
    """
    fields = ({} if file == "-" else {"name": Path(file).stem}) | workflow_file(file)
    workflow_id = connect().submit_workflow(fields, idempotency_key=idempotency_key)
    if not wait:
        print_outcome(as_json, {"id": workflow_id}, workflow_id)
        return
    # The id is shown before the wait, so that the workflow can still be looked up if the wait is interrupted.
    if as_json:
        remark(f"Waiting for {workflow_id}")
    else:
        say(workflow_id)
    workflow = connect(RETRY_SECONDS_WHILE_WAITING).wait_workflow(workflow_id)
    if as_json:
        print_json(workflow)
    else:
        say(f"{workflow.status}: {_progress(workflow)}")
        for job in [job for job in workflow.jobs if job.status == "deadletter"][:_MOST_NAMED]:
            say(f"    {job.name}: {job.reason}")
    if workflow.status != "completed":
        raise click.exceptions.Exit(1)


@workflows.command()
@click.argument("workflow_id", metavar="ID")
@json_option
def cancel(workflow_id: str, as_json: bool) -> None:
    """Cancel a workflow's unfinished jobs, and stop those that are running."""
    workflow = connect().cancel_workflow(workflow_id)
    has_ended = workflow.completed_at is not None
    print_outcome(as_json, workflow, f"Cancelled {workflow_id}." if has_ended else f"Told {workflow_id} to stop.")


@workflows.command()
@click.argument("workflow_id", metavar="ID")
@json_option
def retry(workflow_id: str, as_json: bool) -> None:
    """Run again the jobs of an ended workflow that did not complete."""
    message = f"The jobs of {workflow_id} that did not complete will run again."
    print_outcome(as_json, connect().retry_workflow(workflow_id), message)


def _progress(workflow: WorkflowInfo) -> str:
    others = {"failed": workflow.failed_jobs, "skipped": workflow.skipped_jobs, "cancelled": workflow.cancelled_jobs}
    completed = f"{workflow.completed_jobs:,} of {counted(workflow.total_jobs, 'job')} completed"
    return ", ".join([completed, *(f"{count:,} {ending}" for ending, count in others.items() if count)])


def _needs(names: list[str], mode: str) -> str | None:
    if not names:
        return None
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more + ("" if mode == "all" else f" ({mode})")
