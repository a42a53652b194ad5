"""`tickwheel next`: when an expression would run."""

import os
import time

import click
from pydantic import ValidationError
from tabulate import tabulate

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.problems import explain_errors
from tickwheel.internal.timing import Timing, parse_time, preview, to_ms
from tickwheel.replies import Preview
from tickwheel_cli.options import short_month_option


@click.command("next")
@click.argument("words", metavar='"CRON"', nargs=-1, required=True)
@click.option("--timezone", metavar="ZONE", help="An IANA name such as Asia/Tokyo.  [default: UTC]")
@short_month_option
@click.option("--after", metavar="TIME", help="List times later than this, as 2027-01-04T09:00:00Z.  [default: now]")
@click.option("--count", type=click.IntRange(1, 10_000), default=5, show_default=True, help="How many times to list.")
@click.option("--json", "as_json", is_flag=True, help="Print the preview as JSON.")
def next_times(
    words: tuple[str, ...],
    timezone: str | None,
    on_short_month: str | None,
    after: str | None,
    count: int,
    as_json: bool,
) -> None:
    """Show the next times of a cron expression. Needs no server.

    For example: tickwheel next "0 9 * * MON-FRI" --timezone Asia/Tokyo
    """
    timing = _read_timing(words, timezone=timezone, on_short_month=on_short_month)
    after_ms = int(time.time()) * 1000 if after is None else to_ms(parse_time(after))
    result = preview(timing, after_ms, count)
    click.echo(result.model_dump_json(indent=2) if as_json else _as_table(result, timing.timezone))
    for warning in result.warnings:
        click.echo(f"warning: {warning}", err=True)


def _read_timing(words: tuple[str, ...], **fields: str | None) -> Timing:
    if _shell_expanded_a_star(words):
        raise InvalidInput(
            'the shell turned * into file names; put the expression in quotes: tickwheel next "0 9 * * *"'
        )
    try:
        return Timing.model_validate({"cron_expression": " ".join(words), **fields})
    except ValidationError as error:
        raise InvalidInput("; ".join(problem.message for problem in explain_errors(error))) from None


def _shell_expanded_a_star(words: tuple[str, ...]) -> bool:
    """Detect an unquoted *. This comes before parsing, since files named 1 or MON would make a valid expression."""
    if len(words) == 1 or "*" in words:
        return False
    visible = {name for name in os.listdir() if not name.startswith(".")}
    return (bool(visible) and visible <= set(words)) or any("/" in word and os.path.exists(word) for word in words)


def _as_table(result: Preview, timezone: str) -> str:
    rows = [
        [local, utc, "; ".join(note.note for note in result.notes if note.at == utc)]
        for local, utc in zip(result.local, result.next, strict=True)
    ]
    headers = [f"Local ({timezone})", "UTC", "Note" if result.notes else ""]
    return f"{result.description}\n\n{tabulate(rows, headers, tablefmt='plain')}"
