"""`tickwheel apply`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from tickwheel.replies import Applied
from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option
from tickwheel_cli.output import as_json_text, escape, print_json, say, warn
from tickwheel_cli.workflow_file import jobs_by_name

_SIGNS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete the schedules of the file's owner that are not in the file.")
@json_option
def apply(file: Path, dry_run: bool, prune: bool, as_json: bool) -> None:
    """Make the schedules match a config file. One bad entry changes nothing."""
    # The import is here so that `tickwheel --help` does not load the calendars.
    from tickwheel.internal.config_file import load_config, parse_config

    config = parse_config(sys.stdin.buffer.read(), "stdin") if str(file) == "-" else load_config(file)
    if prune and config.owner is None:
        raise click.UsageError("--prune removes only one owner's schedules: add a top-level 'owner: NAME' to the file")
    schedules = [schedule.stored_fields() for schedule in config.schedules]
    applied = connect(timeout=300).apply_schedules(schedules, owner=config.owner, dry_run=dry_run, prune=prune)
    if as_json:
        print_json(applied)
    else:
        _print_diff(applied)
        say(_summary(applied))
    warn(applied.warnings)


def _print_diff(applied: Applied) -> None:
    for schedule in applied.schedules:
        if schedule.action == "unchanged":
            continue
        sign, colour = _SIGNS[schedule.action]
        click.secho(f"{sign} {escape(schedule.name)}", fg=colour)
        for change in schedule.changes:
            if change.field == "workflow" and change.after:
                _print_workflow_diff(change.before or {}, change.after)
            elif schedule.action == "update":
                say(f"    {change.field}: {_value(change.before)} -> {_value(change.after)}")
            elif schedule.action == "create" and change.field not in ("name", "owner"):
                say(f"    {change.field}: {_value(change.after)}")


def _print_workflow_diff(before: dict[str, Any], after: dict[str, Any]) -> None:
    """A workflow can have thousands of jobs, so only those that differ are shown."""
    say("    workflow:")
    for field in sorted((before.keys() | after.keys()) - {"jobs"}):
        if before.get(field) != after.get(field):
            say(f"        {field}: {_value(before.get(field))} -> {_value(after.get(field))}")
    old, new = jobs_by_name(before), jobs_by_name(after)
    for name in new | old:
        if name not in new:
            say(f"        - {name}")
        elif name not in old:
            say(f"        + {name}: {as_json_text(new[name])}")
        elif old[name] != new[name]:
            say(f"        ~ {name}: {as_json_text(old[name])} -> {as_json_text(new[name])}")


def _value(value: object) -> str:
    return "(default)" if value is None else as_json_text(value)


def _summary(applied: Applied) -> str:
    counts = Counter(schedule.action for schedule in applied.schedules)
    unchanged = f"{counts.pop('unchanged', 0):,} unchanged"
    if not counts:
        return f"Nothing to change; {unchanged}."
    if applied.dry_run:
        planned = ", ".join(f"{count:,} to {action}" for action, count in counts.items())
        return f"{planned}, {unchanged}. This was a dry run: nothing was changed."
    return f"{', '.join(f'{count:,} {action}d' for action, count in counts.items())}, {unchanged}."
