"""Names for crontab entries, which have none of their own."""

import re
from hashlib import sha256
from itertools import count
from pathlib import PurePosixPath

from tickwheel_cli.crontab.reader import Entry

_MAX_LABEL = 40
# A name is not made from these: steps that prepare for the real work, and programs that only run another.
_PREPARATION = {"cd", "test", "[", "[[", "command", "source", ".", "export", "sleep", "umask", "set"}
_WRAPPER = re.compile(r"(ba|da|z)?sh|(python|php|ruby|perl|node)[0-9.]*|env|nice|ionice|nohup|timeout|flock|sudo|exec")
_NOT_A_NAME = re.compile(r"-.*|\w+=.*|[0-9.]+[smh]?|.*\.lock|.*://.*")


def name_entry(entry: Entry, prefix: str | None, taken: set[str]) -> str:
    """Return a name such as `backup-3fa2c1`.

    Every name has the digest, even when the label is unique, so that adding a line never renames another.
    """
    digest = sha256(" ".join([entry.expression, *entry.command.split(), *entry.stdin.split()]).encode()).hexdigest()
    name = "-".join(filter(None, [prefix and slug(prefix), _label(entry.command), digest[:6]]))
    candidates = (name if copy == 1 else f"{name}-{copy}" for copy in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")


def _label(command: str) -> str:
    """Return the program that does the work, and its subcommand if it has one."""
    for step in re.split(r"&&|\|\||[;|]", command):
        words = [word for typed in re.split(r"[<>]| #", step)[0].split() if (word := typed.strip("\"'(){}"))]
        if not words or words[0] in _PREPARATION:
            continue
        for position, word in enumerate(words):
            program = PurePosixPath(word)
            if not (_NOT_A_NAME.fullmatch(word) or _WRAPPER.fullmatch(program.name)):
                subcommand = [word for word in words[position + 1 :][:1] if re.fullmatch(r"[a-z][\w:-]*", word)]
                return slug(" ".join([program.stem, *subcommand])[:_MAX_LABEL]) or "job"
    return "job"
