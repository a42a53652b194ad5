"""Noticing a command that leaves work running in the background, which an executor stops and cron does not."""

import re
from pathlib import PurePosixPath

# Nothing inside these is an operator: an escaped character, quotes, arithmetic, a variable, or a comment.
_NOT_OPERATORS = re.compile(
    r"""\\. | '[^']*' | "(?:\\. | \$\([^()]*\) | `[^`]*` | [^"\\])*+" | \$\(\(.*?\)\) | \$\{[^}]*\}
    | (?<![^\s;&|()])\#.*""",
    re.VERBOSE,
)
_WITH_AMPERSAND = re.compile(r"&& | [<>|]& | ;;?& | &>?", re.VERBOSE)
_WAIT = re.compile(r"[;&|]\s*wait(?![^\s;&|)])")
# Other shells, dash among them, read `job &>log` as `job &` and then `>log`.
_SHELLS_THAT_REDIRECT = ("bash", "zsh")
_FATE = "Tickwheel stops what is still running a second after the shell has exited"


def background_warning(command: str, shell: str | None) -> str | None:
    bare = _NOT_OPERATORS.sub("_", command)
    unawaited = {match[0] for match in _WITH_AMPERSAND.finditer(bare) if not _WAIT.search(bare, match.start())}
    if "&" in unawaited:
        return f"& puts a command in the background, and {_FATE}; remove the &, or follow it with `wait`"
    if "&>" in unawaited and PurePosixPath(shell or "sh").name not in _SHELLS_THAT_REDIRECT:
        return f"outside bash, &> may put the command in the background, and {_FATE}; write >FILE 2>&1"
    return None
