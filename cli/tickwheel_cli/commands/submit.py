"""`tickwheel submit`."""

from datetime import datetime
from typing import Any

import click

from tickwheel.replies import JobInfo
from tickwheel_cli.connection import RETRY_SECONDS_WHILE_WAITING, connect
from tickwheel_cli.options import changed_fields, duration, json_option, json_value, moment, run_options
from tickwheel_cli.output import as_json_text, print_json, print_outcome, remark, say


@click.command()
@click.argument("job_type", metavar="TYPE")
@click.argument("payload", type=json_value, required=False)
@click.option("--at", type=moment, metavar="TIME", help="Run at this time, as 2027-01-04T09:00:00+09:00.")
@click.option("--in", "delay", type=duration, metavar="DURATION", help="Run after this long, as 10m or 1h30m.")
@click.option("--wait", is_flag=True, help="Wait for the job to end, and exit 1 unless it completed.")
@click.option("--expires-at", type=moment, metavar="TIME", help="Skip the job if it has not started by then.")
@click.option("--idempotency-key", metavar="TEXT", help="A repeat with the same text returns the first job.")
@click.option("--parent", "parent_job_id", metavar="JOB_ID", help="Start only once this job has completed.")
@click.option(
    "--max-wait", "max_wait_seconds", type=duration, metavar="DURATION", help="How long a debounce may put it off."
)
@run_options
@json_option
def submit(
    job_type: str, payload: Any, at: datetime | None, delay: float | None, wait: bool, as_json: bool, **fields: Any
) -> None:
    """Submit a job and print its id.

    PAYLOAD is JSON, or - to read that from stdin. For example: tickwheel submit report '{"day": "2027-01-04"}' --in 10m
    """
    if at is not None and delay is not None:
        raise click.UsageError("give --at or --in, not both")
    job_id = connect().submit(job_type, payload, delay=delay, scheduled_at=at, **changed_fields(fields))
    if not job_id.created:
        remark(f"No job was made: {job_id} stands for this one, and its status is {job_id.status}.")
    if not wait:
        print_outcome(as_json, {"id": job_id, "created": job_id.created, "status": job_id.status}, job_id)
        return
    # The id is shown before the wait, so that the job can still be looked up if the wait is interrupted.
    if as_json:
        remark(f"Waiting for {job_id}")
    else:
        say(job_id)
    job = connect(RETRY_SECONDS_WHILE_WAITING).wait(job_id)
    if as_json:
        print_json(job)
    else:
        say(_ending(job))
    if job.status != "completed":
        raise click.exceptions.Exit(1)


def _ending(job: JobInfo) -> str:
    if job.status == "completed":
        return "completed" if job.result is None else f"completed: {as_json_text(job.result)}"
    reason, error = job.reason or "", job.last_error or ""
    return ": ".join(filter(None, [job.status, reason, "" if error in reason else error]))
