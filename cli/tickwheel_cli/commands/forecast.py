"""`tickwheel forecast`."""

import click

from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option
from tickwheel_cli.output import counted, print_json, print_table, remark, say

_HEADINGS = {"collision": "Collision", "retry": "Retry", "herd": "Herd"}


@click.command()
@click.option("--days", type=click.IntRange(1, 366), metavar="N", default=7, help="How far to look; by default 7.")
@json_option
def forecast(days: int, as_json: bool) -> None:
    """Find the coming runs that will collide on a key, retries that would land on another run, and herds.

    Each comes with the nearest free time. A schedule's runs are taken to last as long as its latest ones did.
    """
    coming = connect().forecast(days=days)
    if as_json:
        print_json(coming)
        return
    period = f"the next {counted(days, 'day')}"
    if not coming.schedules:
        say(f"No schedule is due in {period}.")
    elif not coming.findings:
        say(f"No collision, retry clash or herd was found in {period}.")
        if coming.is_partial:
            say("Not everything was checked; see the notes at the end.")
        if unmeasured := sum(not each.measured_runs for each in coming.schedules):
            say(f"How long {counted(unmeasured, 'schedule')} will take is not known until each has completed a run.")
    for finding in coming.findings:
        say(f"{_HEADINGS[finding.kind]}: {finding.summary}")
        say(f"  {finding.advice}")
    if coming.schedules:
        first_runs = {run.schedule: run.starts_at for run in reversed(coming.runs)}
        rows = (
            [each.name, each.key, each.runs, first_runs.get(each.name), each.duration_seconds, each.measured_runs]
            for each in coming.schedules
        )
        click.echo()
        print_table(["schedule", "key", "runs", "next", "takes (s)", "measured"], rows)
    for note in coming.left_out:
        remark(note)
