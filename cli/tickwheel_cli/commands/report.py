"""`tickwheel report`."""

import math
import re
from typing import Any, Literal

import click

from tickwheel.insights import ReliabilityRow
from tickwheel.internal.model.report_csv import report_csv
from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option
from tickwheel_cli.output import counted, escape_lines, print_json, print_table, remark, say

# This maps a field to its heading in the table.
_COLUMNS = {
    "runs": "runs",
    "on_time_rate": "on time",
    "sla_missed": "sla missed",
    "retries": "retries",
    "retries_succeeded": "retried ok",
    "lost_lease_reruns": "reruns",
    "skipped": "skipped",
    "missed": "missed",
    "deadlettered": "dead",
}


def _month(text: str) -> str:
    if not re.fullmatch(r"[12][0-9]{3}-(0[1-9]|1[0-2])", text):
        raise click.BadParameter(f"{text!r} is not a month; write it like 2027-01")
    return text


@click.command()
@click.option("--month", type=_month, metavar="YYYY-MM", help="By default the present month in UTC.")
@click.option("--by", type=click.Choice(["schedule", "type"]), default="schedule", help="What a row is.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@json_option
def report(month: str | None, by: Literal["schedule", "type"], as_csv: bool, as_json: bool) -> None:
    """Show a month's runs, on-time rate, retries, reruns, skips, misses and dead letters.

    A schedule's months are those of its own time zone. A type's are in UTC, and include jobs that have no schedule.
    """
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    totals = connect().reliability_report(month=month, by=by)
    if as_json:
        print_json(totals)
        return
    # Schedules have months of their own, so the other jobs cannot be had by subtraction.
    all_jobs = totals.all_jobs if totals.all_jobs and _cells(totals.all_jobs)[1:] != _cells(totals.total)[1:] else None
    if as_csv:
        click.echo(escape_lines(report_csv(totals)))
    elif totals.rows or all_jobs:
        whose = f" of the tenant {totals.tenant}" if totals.tenant else ""  # an old planner does not say
        say(f"Reliability{whose} in {totals.month}")
        rows = [*totals.rows, totals.total] if totals.rows else []
        print_table([by, *_COLUMNS.values()], map(_cells, [*rows, all_jobs] if all_jobs else rows))
    else:
        say(f"No job ended in {totals.month}.")
    if all_jobs:
        remark(
            f"Schedules made {counted(totals.total.runs, 'run')}, and the month had {all_jobs.runs:,} in all. "
            "To list the jobs that have no schedule too, add --by type."
        )


def _cells(row: ReliabilityRow) -> list[Any]:
    # The rate is rounded down, so that only a month with no missed SLA shows 100%.
    rate = None if row.on_time_rate is None else f"{math.floor(round(row.on_time_rate * 1000, 9)) / 10:g}%"
    return [row.name, *(rate if name == "on_time_rate" else row[name] for name in _COLUMNS)]
