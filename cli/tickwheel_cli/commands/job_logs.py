"""`tickwheel jobs logs`."""

import time

import click

from tickwheel import Client
from tickwheel.replies import JobProgress, LogLine
from tickwheel_cli.connection import RETRY_SECONDS_WHILE_WAITING, connect
from tickwheel_cli.options import json_option
from tickwheel_cli.output import as_json_text, as_text, escape_lines, print_json, remark

_POLL_SECONDS = 0.5


@click.command()
@click.argument("job_id", metavar="ID")
@click.option(
    "--follow", "-f", is_flag=True, help="Go on printing, through retries and waits, until the job has ended."
)
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Begin with the last N lines.")
@json_option
def logs(job_id: str, follow: bool, tail: int | None, as_json: bool) -> None:
    """Print what a job has logged."""
    if follow:
        return _follow(connect(RETRY_SECONDS_WHILE_WAITING), job_id, tail, as_json)
    lines = connect().job_logs(job_id, tail=tail)
    if as_json:
        return print_json(lines)
    for line in lines:
        click.echo(_as_text(line))
    if not lines:
        remark("It has no log lines.")


def _follow(client: Client, job_id: str, tail: int | None, as_json: bool) -> None:
    after = 0
    progress: JobProgress | None = None
    while True:
        # The job is read first. If it has ended by then, the lines that are read next are its last.
        job = client.get(job_id)
        lines = client.job_logs(job_id, after=after, tail=tail)
        for line in lines:
            click.echo(as_json_text(line) if as_json else _as_text(line))
        after, tail = lines[-1].number if lines else after, None
        if job.progress and job.progress != progress:
            progress = job.progress
            remark(f"progress: {progress.fraction:.0%} {progress.message or ''}".rstrip())
        if job.completed_at:
            return remark(f"{job.status}: {job.reason}" if job.reason else job.status)
        time.sleep(_POLL_SECONDS)


def _as_text(line: LogLine) -> str:
    """Further lines of a message are indented, so that none can pass for another entry."""
    message = escape_lines(line.message.expandtabs(), indent="    ").removeprefix("    ")
    return f"{as_text(line.at)} #{line.attempt} {line.level:7} {message}"
