"""The outside programs that the tests run."""

import shutil
from functools import cache
from pathlib import Path

from tickwheel_cli.local.conda import conda_prefix

_PACKAGES = {"curl": ("curl", "8.14.1"), "jq": ("jq", "1.8.1"), "node": ("nodejs", "22.13.0")}


@cache
def program(name):
    """From PATH, else from conda-forge."""
    found = shutil.which(name)
    return Path(found) if found else conda_prefix(*_PACKAGES[name], instead=f"put {name} on PATH") / "bin" / name
