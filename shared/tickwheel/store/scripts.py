"""Loading the Lua scripts, each with what it includes."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_DIRECTORY = Path(__file__).with_name("lua")
_INCLUDE = re.compile(r"^-- include: (.+)$", re.MULTILINE)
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
    return _script("\n".join([flags, *parts.values(), body]))


@cache
def load_sweep(name: str) -> Script:
    """A script that runs the named one on each shard in its KEYS, and returns a list of the replies."""
    flags, _, body = load_script(name).source.partition("\n")
    return _script(_SWEEP % (flags, body))


def _script(source: str) -> Script:
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


def _add_includes(text: str, parts: dict[str, str]) -> None:
    for name in ", ".join(_INCLUDE.findall(text)).split(", "):
        if name and name not in parts:
            part = (_DIRECTORY / "include" / f"{name}.lua").read_text()
            _add_includes(part, parts)
            parts[name] = part
