"""Checking a config file entry by entry, so that one refusal lists everything that is wrong with it."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from tickwheel.errors import InvalidInput
from tickwheel.internal.config_file.handlers import CommandHandler, WebhookHandler
from tickwheel.internal.config_file.text import decode_lines, read_lines
from tickwheel.internal.config_file.values import Document, Location, Problem
from tickwheel.internal.config_file.yaml_tree import Mapping, Unreadable, parse_tree
from tickwheel.internal.model.fields import Name
from tickwheel.internal.model.problems import explain_errors
from tickwheel.internal.timing.schedule_spec import ScheduleSpec

_Model = TypeVar("_Model", bound=BaseModel)

_NAME: TypeAdapter[str] = TypeAdapter(Name)
_SECTIONS: dict[str, tuple[type, str]] = {
    "owner": (str, "a name, as in owner: billing"),
    "handlers": (dict, "a mapping of names to handlers, as in fetch: {command: [ruby, download.rb]}"),
    "schedules": (list, "a list, with each entry starting '- name: ...'"),
}


@dataclass(frozen=True)
class Config:
    owner: str | None
    handlers: dict[str, CommandHandler | WebhookHandler]
    schedules: list[ScheduleSpec]


def load_config(path: str | Path) -> Config:
    """Read a config file, or raise InvalidInput with one line for each problem in it."""
    return _from_lines(read_lines(path), str(path))


def parse_config(raw: bytes, source: str) -> Config:
    """As `load_config`, for a file's contents. `source` names the file in messages."""
    return _from_lines(decode_lines(raw, source), source)


def _from_lines(lines: list[str], source: str) -> Config:
    try:
        root = parse_tree(lines)
        if not isinstance(root, Mapping):
            found = "file is empty" if root is None else "is not a config file"
            raise Unreadable(root.line if root else 1, f"this {found}; start with 'handlers:' or 'schedules:'")
        document = Document(root, size=sum(map(len, lines)))
    except Unreadable as error:
        raise _refusal(source, [Problem(error.line, (), error.message)], {}) from None

    sections = _sections(document)
    owner = _owner(document, sections.get("owner"))
    handlers = _handlers(document, sections.get("handlers", {}))
    schedules = _schedules(document, sections.get("schedules", []), owner)
    if document.problems:
        raise _refusal(source, document.problems, sections)
    return Config(owner, handlers, schedules)


def _sections(document: Document) -> dict[str, Any]:
    """Return the top-level values that have a known name and the right shape."""
    sections = {}
    for name, value in document.value.items() if isinstance(document.value, dict) else ():
        if name not in _SECTIONS:
            close = get_close_matches(name.lower(), _SECTIONS, 1)
            advice = f"did you mean {close[0]}?" if close else "the top level has owner, handlers and schedules"
            document.report((name,), f"unknown section; {advice}")
        elif isinstance(value, _SECTIONS[name][0]):
            sections[name] = value
        elif value is not None:
            document.report((name,), f"must be {_SECTIONS[name][1]}")
    return sections


def _owner(document: Document, owner: str | None) -> str | None:
    return owner if owner is not None and _check_name(document, ("owner",), owner) else None


def _check_name(document: Document, location: Location, name: str) -> bool:
    try:
        _NAME.validate_python(name)
    except ValidationError as error:
        document.report(location, explain_errors(error)[0].message)
        return False
    return True


def _handlers(document: Document, entries: dict[str, Any]) -> dict[str, CommandHandler | WebhookHandler]:
    handlers: dict[str, CommandHandler | WebhookHandler] = {}
    for name, fields in entries.items():
        location = ("handlers", name)
        _check_name(document, location, name)
        if not isinstance(fields, dict) or ("url" in fields and fields.keys() & {"command", "shell"}):
            document.report(location, "give exactly one of command, shell and url, as in {shell: ./backup.sh}")
        elif "url" in fields or ("secret_env" in fields and not fields.keys() & {"command", "shell"}):
            if webhook := _validate(document, location, WebhookHandler, fields):
                handlers[name] = webhook
        elif command := _validate(document, location, CommandHandler, fields):
            handlers[name] = command
    return handlers


def _schedules(document: Document, entries: list[Any], owner: str | None) -> list[ScheduleSpec]:
    schedules = []
    first_lines: dict[str, int] = {}
    for index, fields in enumerate(entries):
        location = ("schedules", index)
        if not isinstance(fields, dict):
            document.report(location, 'must be a mapping, as in {name: fetch, cron_expression: "0 6 * * *"}')
            continue
        if isinstance(name := fields.get("name"), str):
            if name in first_lines:
                document.report((*location, "name"), f"already used on line {first_lines[name]}; rename one")
            first_lines.setdefault(name, document.line_of(location))
        if owner is not None:
            if fields.get("owner") not in (None, owner):
                document.report((*location, "owner"), f"differs from the file's owner, {owner}; remove it")
            fields = fields | {"owner": owner}
        if schedule := _validate(document, location, ScheduleSpec, fields):
            schedules.append(schedule)
    return schedules


def _validate(document: Document, location: Location, model: type[_Model], fields: dict[str, Any]) -> _Model | None:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        for found, explained in zip(error.errors(), explain_errors(error, model), strict=False):
            document.report((*location, *found["loc"]), explained.message)
        return None


def _refusal(source: str, problems: list[Problem], sections: dict[str, Any]) -> InvalidInput:
    lines, details = [], []
    for line, location, message in sorted(problems, key=lambda problem: problem.line):
        entry, field = _entry_and_field(location, sections)
        lines.append(": ".join(filter(None, [f"{source}:{line}", entry, field, message])))
        details.append({"file": source, "line": line, "entry": entry, "field": field, "message": message})
    return InvalidInput("\n".join(lines), details=details)


def _entry_and_field(location: Location, sections: dict[str, Any]) -> tuple[str | None, str]:
    match location:
        case ("handlers", str(name), *rest):
            entry = f"handler {name!r}"
        case ("schedules", int(index), *rest):
            fields = sections["schedules"][index]
            given = fields.get("name") if isinstance(fields, dict) else None
            entry = f"schedule {given!r}" if given and isinstance(given, str) else f"schedule number {index + 1}"
        case _:
            return None, ".".join(map(str, location))
    return entry, ".".join(map(str, rest))
