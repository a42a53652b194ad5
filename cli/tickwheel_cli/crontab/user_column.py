"""Guessing whether a crontab names a user before each command, as /etc/crontab does."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

_ACCOUNTS = {"root", "nobody", "www-data", "apache", "nginx", "postgres", "mysql", "ubuntu", "ec2-user", "deploy"}
_NAME_THEN_COMMAND = re.compile(r"([a-z_][a-z0-9_-]*)\s+[\w/.~$\[({]")


class Guess(NamedTuple):
    has_users: bool
    warning: str | None


def guess_user_column(source: str, commands: list[str]) -> Guess:
    names = [match[1] for command in commands if (match := _NAME_THEN_COMMAND.match(command))]
    all_named = bool(names) and len(names) == len(commands)
    path = Path(source).absolute()
    in_system_place = path == Path("/etc/crontab") or path.parent.name == "cron.d"
    if in_system_place or "root" in names or (all_named and _ACCOUNTS.intersection(names)):
        return Guess(True, "read as a system crontab, with a user before each command; pass --user if it is not one")
    if all_named and not any(map(shutil.which, names)):
        return Guess(False, f"read as a user's crontab; pass --system if {names[0]!r} is a user and not a command")
    return Guess(False, None)
