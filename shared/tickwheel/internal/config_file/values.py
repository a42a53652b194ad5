"""Giving each YAML value the type that its field calls for."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

from tickwheel.errors import InvalidInput
from tickwheel.internal.config_file.yaml_tree import Mapping, Node, Scalar, Sequence, Unreadable

Location = tuple[str | int, ...]

# Aliases can make a small file stand for an enormous or very deep one.
_MAX_VALUES_PER_CHARACTER = 20
_MAX_DEPTH = 100
# These fields of a schedule accept any JSON, so the type of a value must be read from its text.
_FREE_FIELDS = {"payload_template", "metadata", "tags"}
_TEXT_FIELDS = {
    "name",
    "description",
    "owner",
    "type",
    "queue_name",
    "key",
    "cron_expression",
    "timezone",
    "holidays",
    "idempotency_key",
}
_NULLS = {"", "~", "null", "Null", "NULL"}
_OLD_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


class Problem(NamedTuple):
    line: int
    location: Location
    message: str


class Document:
    """A tree as plain Python values, with the line of each and the problems met on the way."""

    def __init__(self, root: Node, size: int) -> None:
        self.problems: list[Problem] = []
        self._lines: dict[Location, int] = {}
        self._reported: set[Location] = set()
        self._values_left = size * _MAX_VALUES_PER_CHARACTER
        self.value = self._read(root, ())

    def report(self, location: Location, message: str) -> None:
        """Add a problem, unless that value has one already, at the line of the nearest thing that is in the file."""
        if location not in self._reported:
            self._add(self.line_of(location), location, message)

    def _add(self, line: int, location: Location, message: str) -> None:
        self._reported.add(location)
        self.problems.append(Problem(line, location, message))

    def line_of(self, location: Location) -> int:
        while location not in self._lines:
            location = location[:-1]
        return self._lines[location]

    def _read(self, node: Node, location: Location) -> Any:
        self._lines.setdefault(location, node.line)
        self._count(node, len(location))
        if isinstance(node, Sequence):
            return [self._read(item, (*location, index)) for index, item in enumerate(node.items)]
        if isinstance(node, Scalar):
            try:
                return _scalar(node, location)
            except InvalidInput as error:
                self._add(node.line, location, error.message)
                return node.text
        if placeholder := _bare_placeholder(node):
            self._add(node.line, location, f'YAML needs quotes here; write "{placeholder}"')
            return placeholder
        fields = {}
        for name, (line, value) in self._pairs(node, location, len(location)).items():
            self._lines[(*location, name)] = line
            fields[name] = self._read(value, (*location, name))
        return fields

    def _pairs(self, node: Mapping, location: Location, depth: int) -> dict[str, tuple[int, Node]]:
        """Return a mapping's pairs. Its own keys override any that `<<` merges in."""
        own: dict[str, tuple[int, Node]] = {}
        merged: dict[str, tuple[int, Node]] = {}
        for key, value in node.pairs:
            self._count(key, depth)
            if not isinstance(key, Scalar):
                self._add(key.line, location, "a key must be text; put it in quotes")
            elif key.text == "<<" and not key.quoted:
                for source in value.items if isinstance(value, Sequence) else [value]:
                    if isinstance(source, Mapping):
                        merged = self._pairs(source, location, depth + 1) | merged
                    else:
                        self._add(key.line, location, "<< merges a mapping, as in <<: *defaults")
            elif key.text in own:
                message = f"given twice, first on line {own[key.text][0]}; remove or rename one"
                self._add(key.line, (*location, key.text), message)
            elif location[:1] == ("schedules",) and len(location) == 2 and re.match(r"[0-9*]|\w+ .*[*?]", key.text):
                message = "a comma splits text inside { }; put the whole cron expression in quotes"
                self._add(key.line, (*location, "cron_expression"), message)
            else:
                own[key.text] = (key.line, value)
        return merged | own

    def _count(self, node: Node, depth: int) -> None:
        self._values_left -= 1
        if self._values_left < 0 or depth > _MAX_DEPTH:
            raise Unreadable(node.line, "aliases make this file too large or deep; write the values out")


def _bare_placeholder(node: Mapping) -> str | None:
    """YAML reads an unquoted {{name}} as a mapping whose only key is another mapping."""
    match node.pairs:
        case [(Mapping(pairs=[(Scalar(text=name), _)]), _)]:
            return "{{" + name + "}}"
    return None


def _scalar(node: Scalar, location: Location) -> Any:
    match location:
        case ("schedules", _, field, *_) if node.quoted and field in _FREE_FIELDS:
            return node.text
        case ("schedules", number, "workflow", *within) if within:
            return _in_workflow(node, number, within)
        case ("handlers", _, "command" | "env", _):
            return node.text
        case ("handlers", _, "cwd") if node.text == "~":
            return node.text
        case _ if node.text in _NULLS and not node.quoted:
            return None
        case ("schedules", _, name, *_) if name in _FREE_FIELDS:
            return _json_scalar(node.text)
        case ("schedules", _, *_, name) if name not in _TEXT_FIELDS:
            return _setting(node.text, is_flag=name == "weekends")
    return node.text


def _in_workflow(node: Scalar, number: str | int, within: list[str | int]) -> Any:
    """A workflow's jobs are read as a schedule's own fields are. They may be given as a list, or under `jobs`."""
    match within:
        case ["jobs", int(), field, *rest] | [int(), field, *rest]:
            field = {"payload": "payload_template", "depends_on": "name"}.get(str(field), field)
            return _scalar(node, ("schedules", number, field, *(() if field == "name" else rest)))
    return _scalar(node, ("schedules", number, *within))


def _setting(text: str, is_flag: bool) -> Any:
    """Return a value for a field that has a type.

    What is not plainly a number or a flag is left for the model to refuse.
    """
    if is_flag:
        return (_OLD_BOOLEANS | {"true": True, "false": False}).get(text.lower(), text)
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return int(float(text)) if float(text).is_integer() else float(text)
    return text


def _json_scalar(text: str) -> Any:
    """Read a value of any type. Refuse text whose type people and YAML versions disagree about."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.lower() in _OLD_BOOLEANS:
        flag = str(_OLD_BOOLEANS[text.lower()]).lower()
        raise InvalidInput(f'{text} could be a flag or text; write {flag}, or "{text}" in quotes')
    if _INTEGER.fullmatch(text):
        return int(text)
    if not _DECIMAL.fullmatch(text):
        return text
    number = float(text)
    could_be_text = re.search(r"\.[0-9]+0$|[eE][0-9]", text)  # A version such as 1.10, or a hash such as 1e3.
    if could_be_text or Decimal(repr(number)) != Decimal(text):
        raise InvalidInput(f'{text} would arrive as the number {number}; write {number}, or "{text}" in quotes')
    return number
