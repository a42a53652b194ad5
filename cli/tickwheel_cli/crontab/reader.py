"""Reading a crontab the way cron does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.problems import explain_errors
from tickwheel.internal.timing import Timing, canonical_zone
from tickwheel_cli.crontab.background import background_warning

_VARIABLE = re.compile(r"""(["']?)([A-Za-z_][\w.-]*)\1\s*=\s*(.*)""")
_ENTRY = re.compile(r"-?(@\S+|[0-9*]\S*(?:\s+\S+){4})\s+(.+)")
_MAIL_VARIABLES = {"MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING"}
_MAX_DELAY_MINUTES = 1440


@dataclass(frozen=True)
class Comment:
    text: str


@dataclass(frozen=True)
class Remark:
    """Something that the user has to know about a line."""

    line: int
    message: str


@dataclass(frozen=True)
class Entry:
    expression: str
    timezone: str
    command: str
    stdin: str
    shell: str | None
    env: dict[str, str]
    jitter_seconds: int


Item = Comment | Remark | Entry


def commands_of(lines: list[str]) -> list[str]:
    """Return what follows the time fields of each entry, including the user if there is a column for one."""
    return [match[2] for line in lines if (match := _ENTRY.fullmatch(line.strip()))]


def is_crontab(lines: list[str]) -> bool:
    """Return whether the text has an entry, or else nothing but comments and variables."""
    statements = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    return bool(commands_of(lines)) or all(map(_VARIABLE.fullmatch, statements))


def read_crontab(lines: list[str], timezone: str, user: str | None) -> Iterator[Item]:
    """Return a crontab's contents in order.

    With `user` it has a user column, and only that user's entries are taken.
    """
    variables: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line.startswith("#"):
                yield Comment(line[1:].strip())
            elif match := _VARIABLE.fullmatch(line):
                yield from _set_variable(number, variables, match[2], _unquote(match[3]))
            elif line:
                yield from _read_entry(number, line, variables, timezone, user)
        except InvalidInput as error:
            yield Remark(number, f"not carried over ({error.message}): {' '.join(line.split())}")


def _unquote(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value


def _set_variable(number: int, variables: dict[str, str], name: str, value: str) -> Iterator[Remark]:
    if name in _MAIL_VARIABLES:
        raise InvalidInput("Tickwheel sends no mail; watch for failed jobs instead")
    if "\0" in value:
        raise InvalidInput("it holds a NUL character")
    if name == "RANDOM_DELAY" and not (re.fullmatch(r"[0-9]{1,4}", value) and int(value) <= _MAX_DELAY_MINUTES):
        raise InvalidInput(f"RANDOM_DELAY must be 0 to {_MAX_DELAY_MINUTES} minutes")
    variables[name] = value
    if name == "TZ":
        yield Remark(number, f"TZ is passed to commands but, as in cron, moves no times; for that use CRON_TZ={value}")
    elif re.search(r"\$[A-Za-z_{]", value):
        yield Remark(number, f"{name} is kept as written: neither cron nor Tickwheel expands $ in a variable")


def _read_entry(number: int, line: str, variables: dict[str, str], timezone: str, user: str | None) -> Iterator[Item]:
    match = _ENTRY.fullmatch(line)
    if match is None or "\0" in line:
        raise InvalidInput("expected five time fields and a command, or NAME=value")
    timing = _read_timing(match[1], canonical_zone(variables.get("CRON_TZ") or timezone))
    command, stdin = _split_at_percent(_without_user(match[2], user) if user else match[2])
    if not command:
        raise InvalidInput("there is no command")
    if re.match(r"([*?]|[0-9][0-9*,/-]*|\*/[0-9]+)(\s|$)", command):
        raise InvalidInput("there are more than five time fields")
    if command.startswith("-"):
        raise InvalidInput(f"cron's option {command.split()[0]} has no counterpart; remove it")

    for warning in timing.warnings():
        yield Remark(number, warning)
    if background := background_warning(command, variables.get("SHELL")):
        yield Remark(number, background)
    if stdin is not None:
        yield Remark(number, r"as in cron, the text after % is the command's input; \% is a percent sign")
    yield Entry(
        expression=timing.expression,
        timezone=timing.timezone,
        command=command,
        stdin=stdin or "",
        shell=variables.get("SHELL") or None,
        env={name: value for name, value in variables.items() if name not in ("CRON_TZ", "RANDOM_DELAY")},
        jitter_seconds=int(variables.get("RANDOM_DELAY", 0)) * 60,
    )


def _read_timing(expression: str, timezone: str) -> Timing:
    try:
        return Timing(cron_expression=expression, timezone=timezone)
    except ValidationError as error:
        raise InvalidInput(explain_errors(error)[0].message) from None


def _without_user(text: str, user: str) -> str:
    owner, *command = text.split(maxsplit=1)
    if not command or "/" in owner:
        raise InvalidInput("a system crontab needs a user and then a command")
    if owner != user:
        raise InvalidInput(f"it runs as {owner}, not {user}; import it with --run-as {owner} for that user's executor")
    return command[0]


def _split_at_percent(text: str) -> tuple[str, str | None]:
    r"""The command and its input: the first % ends the command, each later one is a newline, and \% is a %."""
    meanings = {"%": "\n", r"\%": "%"}
    command, found, stdin = re.sub(r"\\.|%", lambda match: meanings.get(match[0], match[0]), text).partition("\n")
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    return command.strip(), stdin if found else None
