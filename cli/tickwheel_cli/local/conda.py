"""Programs from conda-forge, installed into the user's cache without root."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.cache import cache_dir, cached, download_with_progress
from tickwheel_cli.local.child import Child

_INSTALLER = Path(__file__).with_name("conda_installer.py")


def conda_prefix(package: str, version: str, *, instead: str, with_dependencies: bool = True) -> Path:
    """Return the prefix that holds a package, installing it on first use. `instead` is the remedy if that fails."""

    def install(staging: Path) -> None:
        if find_spec("rattler") is None:
            raise SetupError(
                f"{package} is needed, and installing it takes the 'local' extra: "
                f"pip install '.[local]' in a clone, or {instead}"
            )
        command: list[str | Path] = [sys.executable, "-P", _INSTALLER, package, version]
        command += [staging, cache_dir() / staging.name]
        if mirror := os.environ.get("TICKWHEEL_CONDA_MIRROR"):
            command.append(f"--mirror={mirror}")
        if not with_dependencies:
            command.append("--no-dependencies")
        installer = Child("conda installer", command, log_path=staging.with_name("installer.log"))
        if not download_with_progress(f"{package} {version}", installer, staging.parent):
            cause = installer.log_tail(1) or installer.ending
            raise SetupError(
                f"could not download {package} {version} from conda-forge ({cause}). "
                f"Check the network, name a mirror in TICKWHEEL_CONDA_MIRROR, or {instead}"
            )

    return cached(f"{package}-{version}", install)
