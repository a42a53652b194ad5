"""The reliability report as CSV, for the command line and the API alike."""

import csv
import io
import re

from tickwheel.insights import ReliabilityReport, ReliabilityRow

# This finds what starts a spreadsheet formula, in its narrow and full-width forms. Some locales also start a new cell
# at a semicolon.
_FORMULA = re.compile('(^|;)(?=[\\s"]*[=+\\-@\uff1d\uff0b\uff0d\uff20])')


def report_csv(report: ReliabilityReport) -> str:
    """It has no row for the total, which would double a column's sum."""
    text, fields = io.StringIO(), [name for name in ReliabilityRow.model_fields if name != "name"]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["month", report.by, *fields, "tenant"])
    for row in report.rows:
        numbers = (row[name] for name in fields)
        writer.writerow([report.month, _as_text(row.name), *numbers, _as_text(report.tenant or "")])
    return text.getvalue()


def _as_text(name: str) -> str:
    return _FORMULA.sub(r"\1'", name)
