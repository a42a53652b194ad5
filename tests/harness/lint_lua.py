"""Lint the store's Lua and check its formatting: python -m tests.harness.lint_lua [--fix]"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.conda import conda_prefix

ROOT = Path(__file__).parents[2]
# Another version might give another verdict, so one on PATH is not used.
VERSIONS = {"stylua": "2.5.2", "selene": "0.29.0"}


def fetch(name):
    return conda_prefix(name, VERSIONS[name], instead=f"run {name} by hand", with_dependencies=False) / "bin" / name


if __name__ == "__main__":
    try:
        with ThreadPoolExecutor() as pool:
            stylua, selene = pool.map(fetch, VERSIONS)
    except SetupError as error:
        sys.exit(str(error))
    commands = [[stylua, *([] if "--fix" in sys.argv else ["--check"])], [selene]]
    sys.exit(max(subprocess.call([*command, "shared"], cwd=ROOT) for command in commands))
