"""Options and kinds of value that several commands share."""

import re
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import click

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.values import parse_json
from tickwheel_cli.output import remark

Command = TypeVar("Command", bound=Callable[..., Any])
Row = TypeVar("Row")

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]+)?"
_PART = rf"({_NUMBER}) ?(ms|[smhdw]) ?"


def duration(text: str) -> float:
    """Return seconds, given a number of them or text such as 1h30m."""
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise click.BadParameter(f"{text!r} is not a duration; write it like 30s, 10m, 1h30m or 7d")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in re.findall(_PART, text))


def moment(text: str) -> datetime:
    try:
        parsed = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a time; write it like 2027-01-04T09:00:00+09:00") from None
    if parsed.tzinfo is None:
        wall = parsed.isoformat()
        raise click.BadParameter(f"{text} has no UTC offset; write {wall}Z for UTC, or add one as in {wall}+09:00")
    return parsed


def age_or_moment(text: str) -> datetime:
    if re.match(r"[0-9]{4}-", text):
        return moment(text)
    try:
        return datetime.now(UTC) - timedelta(seconds=duration(text))
    except OverflowError:
        raise click.BadParameter(f"{text} is too long ago") from None


def json_value(text: str) -> Any:
    """Parse JSON from the argument, or from stdin if that is `-`."""
    raw = sys.stdin.buffer.read() if text == "-" else text.encode(errors="surrogateescape")
    try:
        return parse_json(raw)
    except InvalidInput as error:
        raise click.BadParameter(f"""{error}; write it like '{{"day": "2027-01-04"}}', or '"text"'""") from None


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add_all(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


def json_option(command: Command) -> Command:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def page_options(command: Command) -> Command:
    return together(
        click.option("--limit", type=click.IntRange(min=1), metavar="N", default=50, help="List at most N."),
        click.option("--offset", type=click.IntRange(min=0), metavar="N", default=0, help="Pass over N first."),
    )(command)


def read_page(read: Callable[..., list[Row]], limit: int, offset: int, **filters: Any) -> list[Row]:
    """Read one row more than was asked for, to be able to say at the end that there are more."""
    rows = read(limit=limit + 1, offset=offset, **filters)
    if len(rows) > limit:
        hint = f"There are more: raise --limit, or go on with --offset {offset + limit}."
        click.get_current_context().call_on_close(lambda: remark(hint))
    return rows[:limit]


def run_options(command: Command) -> Command:
    """Add the options that jobs and schedules share. Each is passed to the command under its field's own name."""
    overlaps = click.Choice(["skip", "wait", "ordered", "replace", "debounce", "allow"])
    return together(
        click.option("--queue", "queue_name", metavar="Q", help="The queue."),
        click.option("--key", metavar="KEY", help="Jobs that share a key do not run together."),
        click.option("--key-limit", type=int, metavar="N", help="Let N jobs of the key run together."),
        click.option("--overlap", type=overlaps, help="What to do when the key is taken."),
        click.option("--key-rate", type=float, metavar="N", help="Start at most N jobs of the key a second."),
        click.option("--priority", type=int, metavar="N", help="From -100 to 100; higher starts first."),
        click.option("--max-retries", type=int, metavar="N", help="How many failures are retried."),
        click.option("--max-lost-leases", type=int, metavar="N", help="How many reruns after an executor died."),
        click.option("--backoff", type=json_value, metavar="JSON", help='As {"kind": "fixed", "delay_seconds": 60}.'),
        click.option("--timeout", "timeout_seconds", type=duration, metavar="DURATION", help="Per attempt; 0 is none."),
        click.option("--sla", "sla_seconds", type=duration, metavar="DURATION", help="Count it as late after this."),
        click.option("--tags", type=json_value, metavar="JSON", help="An object or array to store with the job."),
        click.option("--completion-webhook", metavar="URL", help="Post to this when a job has ended."),
        click.option("--completion-webhook-secret", metavar="SECRET", help="Sign what is posted with this."),
    )(command)


def changed_fields(fields: dict[str, Any], unset: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the fields whose options were given, and None for each that `--unset` names by its option or field."""
    options = {spelling: each.name for each in click.get_current_context().command.params for spelling in each.opts}
    changes = {name: value for name, value in fields.items() if value is not None}
    for word in unset:
        name = options.get(f"--{word}") or word.replace("-", "_")
        if name not in fields:
            raise click.BadParameter(f"{word!r} is not one of {', '.join(fields)}", param_hint="--unset")
        if changes.get(name) is not None:
            raise click.UsageError(f"{word} is both given and unset")
        changes[name] = None
    return changes


def unset_option(command: Command) -> Command:
    explanation = "Put this option back to its default. May be repeated."
    return click.option("--unset", metavar="OPTION", multiple=True, help=explanation)(command)


delete_jobs_option = click.option(
    "--delete-jobs", is_flag=True, help="Also delete its unfinished jobs and its schedules. Running jobs are stopped."
)


short_month_option = click.option(
    "--on-short-month",
    type=click.Choice(["skip", "last"]),
    help="Skip a day that a month lacks, as cron does, or run on its last day.",
)
