"""Loading Lua scripts.

Redis runs a script as one text, and has no `require`. So each module that a script requires is put before it, whole, as
a function. A small `require` runs it when it is first asked for, so a module that is required in a branch costs only
the calls that take that branch.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

STORE_FOLDER = Path(__file__).parents[1]
_REQUIRE = re.compile(r'\brequire\("(\w+)"\)')
_LINE_IN_ERROR = re.compile(r"@?user_script:(\d+)")
_DEFINE_REQUIRE = (
    "local makers, modules = {}, {} local function require(name) "
    "modules[name] = modules[name] or makers[name]() return modules[name] end"
)
_RUN_ON_EACH_SHARD = "local replies = {} for i, key in ipairs(KEYS) do replies[i] = run({ key }) end return replies"


class Script:
    """A script with `on_many_shards` runs on each shard in its KEYS, and returns a list of the replies."""

    def __init__(self, name: str, on_many_shards: bool) -> None:
        self._lines: list[str] = []
        # This has the file and line that each line of the text came from.
        self._origins: list[str] = []
        self._modules: set[str] = set()
        path = f"{name}.lua"
        flags, *body = _read(path)
        self._add(path, [flags])
        self._add(path, [f"local function run(KEYS) {_DEFINE_REQUIRE}" if on_many_shards else _DEFINE_REQUIRE])
        self._add_modules_of(body)
        self._add(path, body, first_line=2)
        if on_many_shards:
            self._add(path, [f"end {_RUN_ON_EACH_SHARD}"])
        self.source = "\n".join(self._lines)
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def with_source_lines(self, error: str) -> str:
        """Return redis's message, with each line number of the whole text turned into a source file and line."""
        return _LINE_IN_ERROR.sub(lambda match: self._origins[int(match[1]) - 1], error)

    def _add_modules_of(self, lines: list[str]) -> None:
        for name in _REQUIRE.findall("\n".join(lines)):
            if name not in self._modules:
                self._modules.add(name)
                path = f"lua_lib/{name}.lua"
                self._add_modules_of(module := _read(path))
                self._add(path, [f"makers.{name} = function()", *module, "end"], first_line=0)

    def _add(self, path: str, lines: list[str], first_line: int = 1) -> None:
        self._lines += lines
        self._origins += [f"{path}:{number}" for number in range(first_line, first_line + len(lines))]


@cache
def load_script(name: str, on_many_shards: bool = False) -> Script:
    """`name` is the script's path within the store, as in "jobs/submit"."""
    return Script(name, on_many_shards)


def _read(path: str) -> list[str]:
    return (STORE_FOLDER / path).read_text(encoding="utf-8").splitlines()
