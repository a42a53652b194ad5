"""Printing. Whatever came from a user passes through here, so that it cannot steer the terminal."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import click
from pydantic_core import to_jsonable_python
from tabulate import tabulate

# This covers control characters, line separators, the characters that reverse the direction of text, and surrogates.
_BEYOND_ASCII = r"\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE = re.compile(rf"[\x00-\x1f{_BEYOND_ASCII}]")
_UNSAFE_IN_JSON = re.compile(f"[{_BEYOND_ASCII}]")
_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
_WIDEST_NOTE = 80


def escape(text: str) -> str:
    """Colour codes are dropped, since they carry no text. Whatever else a terminal would obey is spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), _COLOUR.sub("", text))


def escape_lines(text: str, indent: str = "") -> str:
    return "\n".join(indent + escape(line) for line in text.rstrip("\n").split("\n"))


def as_json_text(value: Any, indent: int | None = None) -> str:
    text = json.dumps(to_jsonable_python(value), indent=indent, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def as_text(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return escape(value) if isinstance(value, str) else as_json_text(value)


def shorten(text: str | None) -> str | None:
    """Cut an error or a reason down to what fits in a table."""
    return text if text is None or len(text) <= _WIDEST_NOTE else text[: _WIDEST_NOTE - 3] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(message: str) -> None:
    click.echo(escape(message))


def remark(message: str) -> None:
    """Print a message on stderr, so that a pipe does not carry it with the data."""
    click.echo(escape(message), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        remark(f"warning: {warning}")


def print_json(value: Any) -> None:
    click.echo(as_json_text(value, indent=2))


def print_outcome(as_json: bool, reply: Any, message: str) -> None:
    if as_json:
        print_json(reply)
    else:
        say(message)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    cells = [[as_text(value) for value in row] for row in rows]
    click.echo(tabulate(cells, [header.upper() for header in headers], tablefmt="plain", disable_numparse=True))


def print_list(
    as_json: bool, replies: Sequence[Any], headers: Sequence[str], rows: Iterable[Sequence[Any]], when_empty: str
) -> None:
    if as_json:
        print_json(replies)
    elif replies:
        print_table(headers, rows)
    else:
        say(when_empty)


def print_record(as_json: bool, reply: Any, leave_out: Iterable[str] = ()) -> None:
    """Print a reply as JSON, or as a line for each field that has a value."""
    if as_json:
        print_json(reply)
        return
    hidden = {"organization_id", "warnings", *leave_out}
    print_fields({name: value for name, value in reply if value is not None and name not in hidden})


def print_fields(fields: Mapping[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        click.echo(f"{escape(name):{width}}  {as_text(value)}")
