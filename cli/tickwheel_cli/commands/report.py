"""`tickwheel report`."""

import csv
import io
import math
import re
from typing import Any, Literal

import click

from tickwheel.insights import ReliabilityReport, ReliabilityRow
from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option
from tickwheel_cli.output import escape, print_json, print_table, say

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
# This finds what starts a spreadsheet formula, in its narrow and full-width forms. Some locales also start a new cell
# at a semicolon.
_FORMULA = re.compile('(^|;)(?=[\\s"]*[=+\\-@\uff1d\uff0b\uff0d\uff20])')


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
    elif as_csv:
        click.echo(_as_csv(totals), nl=False)
    elif totals.rows:
        say(f"Reliability in {totals.month}")
        print_table([by, *_COLUMNS.values()], map(_cells, [*totals.rows, totals.total]))
    elif by == "schedule":
        say(f"No schedule has a run in {totals.month}. For jobs that have no schedule, add --by type.")
    else:
        say(f"No job ended in {totals.month}.")


def _cells(row: ReliabilityRow) -> list[Any]:
    # The rate is rounded down, so that only a month with no missed SLA shows 100%.
    rate = None if row.on_time_rate is None else f"{math.floor(round(row.on_time_rate * 1000, 9)) / 10:g}%"
    return [row.name, *(rate if name == "on_time_rate" else row[name] for name in _COLUMNS)]


def _as_csv(totals: ReliabilityReport) -> str:
    """Return the report as CSV. It has no row for the total, which would double a column's sum."""
    text, fields = io.StringIO(), [name for name in ReliabilityRow.model_fields if name != "name"]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["month", totals.by, *fields])
    for row in totals.rows:
        writer.writerow([totals.month, _FORMULA.sub(r"\1'", escape(row.name)), *(row[name] for name in fields)])
    return text.getvalue()
