"""Loading the Lua scripts, each with what it includes."""

import hashlib
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

_DIRECTORY = Path(__file__).parents[1] / "lua"
_INCLUDE = re.compile(r"^-- include: (.+)$", re.MULTILINE)
_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
# A function at the top level, on one line or several; or the name of a Redis key.
_DEFINITION = re.compile(
    r"^local (?:function (?P<function>\w+)(?:.* end|.*\n(?:(?: .*)?\n)*end)|(?P<key>\w+) = prefix \.\. .*)\n",
    re.MULTILINE,
)
_SWEEP = """%s
local function on_shard(KEYS)
%s
end
local replies = {}
for i, key in ipairs(KEYS) do replies[i] = on_shard({ key }) end
return replies"""


class Script(NamedTuple):
    source: str
    sha: str


@cache
def load_script(name: str) -> Script:
    flags, _, body = (_DIRECTORY / f"{name}.lua").read_text().partition("\n")
    parts: dict[str, str] = {}
    _add_includes(f"-- include: base, keys\n{body}", parts)
    return _script(f"{flags}\n" + _without_unused("\n".join([*parts.values(), body])))


@cache
def load_sweep(name: str) -> Script:
    """A script that runs the named one on each shard in its KEYS, and returns a list of the replies."""
    flags, _, body = load_script(name).source.partition("\n")
    return _script(_SWEEP % (flags, body))


def _without_unused(source: str) -> str:
    """Every call runs every definition, and Lua allows a script only 200."""
    source = _COMMENT.sub("", source)
    while True:
        uses = Counter(re.findall(r"\w+", source))
        unused = [each[0] for each in _DEFINITION.finditer(source) if uses[each["function"] or each["key"]] == 1]
        if not unused:
            return source
        for definition in unused:
            source = source.replace(definition, "")


def _script(source: str) -> Script:
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


def _add_includes(text: str, parts: dict[str, str]) -> None:
    for name in ", ".join(_INCLUDE.findall(text)).split(", "):
        if name and name not in parts:
            part = (_DIRECTORY / "include" / f"{name}.lua").read_text()
            _add_includes(part, parts)
            parts[name] = part
