"""Writing a crontab's contents as a config file."""

import sys
from textwrap import indent
from typing import Any

import yaml

from tickwheel_cli.crontab.names import name_entry, slug
from tickwheel_cli.crontab.reader import Comment, Entry, Item


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Double quotes escape line breaks, tabs and the like, so that no editor or reader can alter them.
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def write_config(items: list[Item], warnings: list[str], queue: str | None) -> str:
    """Return the config.

    `warnings` go at the top, and the crontab's comments above the schedules that they preceded.
    """
    handlers, schedules = [], []
    names: set[str] = set()
    for item in items:
        match item:
            case Comment(text):
                schedules.append(_comment(text))
            case Entry():
                name = name_entry(item, queue, names)
                names.add(name)
                handlers.append(_dump({name: _handler(item, queue)}))
                schedules.append(_dump([_schedule(item, name, queue)]))
    return "\n".join(
        [
            "".join(map(_comment, ["Imported from a crontab.", *(f"Warning: {warning}" for warning in warnings)])),
            _comment("`apply --prune` removes this owner's other schedules, so give each file an owner of its own.")
            + _dump({"owner": f"{slug(queue)}-crontab" if queue else "crontab"}),
            ("handlers:\n" if names else "handlers: {}\n") + indent("".join(handlers), "  "),
            ("schedules:\n" if names else "schedules: []\n") + indent("".join(schedules), "  "),
        ]
    )


def _handler(entry: Entry, queue: str | None) -> dict[str, Any]:
    fields = {
        "shell": entry.command,
        "shell_program": entry.shell,
        "cwd": entry.env.get("HOME") or "~",
        "stdin": entry.stdin,
        "env": entry.env or None,
        "queue_name": queue,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _schedule(entry: Entry, name: str, queue: str | None) -> dict[str, Any]:
    fields = {
        "name": name,
        "type": name,
        "queue_name": queue,
        "cron_expression": entry.expression,
        "timezone": entry.timezone,
        "jitter_seconds": entry.jitter_seconds or None,
        "overlap": "skip",
        "misfire": "skip",
        "max_retries": 0,
        "max_lost_leases": 0,
        "timeout_seconds": 0,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _dump(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def _comment(text: str) -> str:
    return f"# {one_line(text)}".rstrip() + "\n"


def one_line(text: str) -> str:
    """Return text without the characters that would end a YAML comment or command a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
