"""Loading the Lua scripts, each with what it includes."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_DIRECTORY = Path(__file__).with_name("lua")
_INCLUDE = re.compile(r"^-- include: (.+)$", re.MULTILINE)


class Script(NamedTuple):
    source: str
    sha: str


@cache
def load_script(name: str) -> Script:
    flags, _, body = (_DIRECTORY / f"{name}.lua").read_text().partition("\n")
    parts: dict[str, str] = {}
    _add_includes(f"-- include: base, keys\n{body}", parts)
    source = "\n".join([flags, *parts.values(), body])
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


def _add_includes(text: str, parts: dict[str, str]) -> None:
    for name in ", ".join(_INCLUDE.findall(text)).split(", "):
        if name and name not in parts:
            part = (_DIRECTORY / "include" / f"{name}.lua").read_text()
            _add_includes(part, parts)
            parts[name] = part
