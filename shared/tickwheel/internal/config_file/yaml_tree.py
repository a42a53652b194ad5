"""YAML as a tree of untyped text with line numbers.

YAML libraries guess each value's type, which turns NO into false and 09:00 into 540. Here nothing is guessed:
values.py decides, knowing which field a value is for.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_DEPTH = 100
_TAB_WIDTHS = (2, 4, 8)
_INDENT = re.compile(r"[ \t]*(?:-[ \t]+)*")
# This finds a no-break or full-width space before or after a key, where YAML needs an ordinary one.
_ODD_SPACE = re.compile(r"[ \t-]*(?:([\xa0\u3000])[\s-]*[\w-]+:|[a-z_]+:([\xa0\u3000]))")
_AFTER_KEY = re.compile(r"[ \t-]*(\w+):[ \t]+(.+)")
_BARE_CRON = re.compile(r"(?<=[\s{,])(cron_expression):[ \t]+([*@].*?)(?=,\s*\w+:|\s*}|\s+#|$)")
_BARE_PLACEHOLDER = re.compile(r"""(\w+):[ \t]+([^\s"'{]*\{\{\w+\}\}(?:\{\{\w+\}\}|[^\s,}\]])*)""")


@dataclass(frozen=True, slots=True)
class Scalar:
    line: int = field(compare=False)
    text: str
    quoted: bool


@dataclass(frozen=True, slots=True)
class Sequence:
    line: int = field(compare=False)
    items: "list[Node]"


@dataclass(frozen=True, slots=True)
class Mapping:
    line: int = field(compare=False)
    pairs: "list[tuple[Node, Node]]"


Node = Scalar | Sequence | Mapping


class Unreadable(Exception):
    """The text is not YAML that can be used, so none of its entries can be checked."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message


def parse_tree(lines: list[str]) -> Node | None:
    """Return the file's one document, or None if it has none."""
    try:
        return _parse(lines)
    except Unreadable:
        if not any("\t" in _indent_of(line) for line in lines):
            raise
    return _parse_tab_indented(lines)


def _parse_tab_indented(lines: list[str]) -> Node | None:
    """YAML forbids tabs in indentation, but they are harmless if every usual width that parses reads the same."""
    trees, failures = [], []
    for width in _TAB_WIDTHS:
        try:
            trees.append(_parse([_expand_indent(line, width) for line in lines]))
        except Unreadable as failure:
            failures.append(failure)
    if not trees:
        raise max(failures, key=lambda failure: failure.line)
    if any(tree != trees[0] for tree in trees):
        line = next(number for number, line in enumerate(lines, 1) if "\t" in _indent_of(line))
        raise Unreadable(line, "what this file means depends on how wide a tab is; indent with spaces")
    return trees[0]


def _indent_of(line: str) -> str:
    match = _INDENT.match(line)
    return match[0] if match else ""


def _expand_indent(line: str, width: int) -> str:
    indent = _indent_of(line)
    return indent.expandtabs(width) + line[len(indent) :]


def _parse(lines: list[str]) -> Node | None:
    for number, line in enumerate(lines, 1):
        if match := yaml.reader.Reader.NON_PRINTABLE.search(line):
            raise Unreadable(number, f"remove the control character {match[0]!r}")
        if match := _ODD_SPACE.match(line):
            space = match[1] or match[2]
            raise Unreadable(number, f"YAML does not take U+{ord(space):04X} for a space; type an ordinary one")
        if line.startswith("```"):
            raise Unreadable(number, "remove the ``` lines, which are Markdown and not YAML")
    try:
        documents = list(_documents(iter(yaml.parse("\n".join(lines) + "\n", Loader=_PARSER))))
    except yaml.MarkedYAMLError as error:
        raise _explain(error, lines) from None
    if len(documents) > 1:
        raise Unreadable(documents[1].line, "a config file is one YAML document; remove the '---' and join the parts")
    return documents[0] if documents else None


def _documents(events: Iterator[Any]) -> Iterator[Node]:
    for event in events:
        if isinstance(event, yaml.DocumentStartEvent):
            root = _build(next(events), events, {}, depth=0)
            if root != Scalar(0, "", quoted=False):
                yield root


def _build(event: Any, events: Iterator[Any], anchors: dict[str, Node], depth: int) -> Node:
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise Unreadable(line, f"*{event.anchor} names no earlier anchor; put text that starts with * in quotes")
        return anchors[str(event.anchor)]
    if event.tag not in (None, "tag:yaml.org,2002:str"):
        raise Unreadable(line, "YAML tags are not supported; put text that starts with ! in quotes")
    if depth > _MAX_DEPTH:
        raise Unreadable(line, f"values are nested more than {_MAX_DEPTH} deep")

    node: Node
    if isinstance(event, yaml.ScalarEvent):
        node = Scalar(line, event.value, quoted=bool(event.style or event.tag))
    else:
        children = []
        while not isinstance(child := next(events), yaml.CollectionEndEvent):
            children.append(_build(child, events, anchors, depth + 1))
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        node = (
            Mapping(line, list(zip(children[::2], children[1::2], strict=True)))
            if is_mapping
            else Sequence(line, children)
        )
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> Unreadable:
    # A quote or bracket that is never closed is only noticed at the end; where it opened is what helps.
    unclosed = error.context_mark and any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    marks = [mark for mark in (error.problem_mark, error.context_mark if unclosed else None) if mark]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks] or [1]
    for number in numbers:
        if match := _BARE_CRON.search(" " + lines[number - 1]) or _BARE_PLACEHOLDER.search(lines[number - 1]):
            return Unreadable(number, f'YAML needs quotes here; write {match[1]}: "{match[2]}"')

    line = lines[numbers[-1] - 1]
    advice = "check the indentation, quotes and brackets"
    if "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        advice = "a backslash is special between double quotes, so use single quotes"
    elif (match := _AFTER_KEY.fullmatch(line)) and re.search(r"^[*@%`]|^[^\[{\"'].*: |^\[.*\] ", match[2]):
        quoted = match[2].replace("'", "''")
        advice = f"if this is all one text, write {match[1]}: '{quoted}'"
    elif re.search(r"(^|[\s\[,])[*@%`]", line):
        advice = "put text that starts with *, @, % or ` in quotes"
    return Unreadable(numbers[-1], f"not valid YAML ({error.problem}); {advice}")
