"""The last release, taken from this repository's history, to run beside the current code.

    Child("planner", [*COMMAND, "planner"], env=os.environ | environment())

It uses this checkout's installed libraries.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.cache import cached

COMMIT = "0e2facf518f59b0dbd4bda169a84c0f596aa8103"
# With `environment()`, this is the last release's `tickwheel`.
COMMAND = (sys.executable, "-m", "tickwheel_cli")
PACKAGE_FOLDERS = ("shared", "cli", "services/planner", "services/dispatcher", "services/executor")
_ROOT = Path(__file__).parents[2]


def checkout() -> Path:
    """Return the folder that has the release's packages, which are put in the user's cache on first use."""
    return cached(f"release-{COMMIT[:12]}", lambda folder: extract(COMMIT, folder))


def environment(*more_paths: Path | str) -> dict[str, str]:
    """Return the variables under which Python imports the last release. `more_paths` are for an app's modules."""
    folder = checkout()
    return {"PYTHONPATH": ":".join([*(str(folder / each) for each in PACKAGE_FOLDERS), *map(str, more_paths)])}


def extract(revision: str, folder: Path) -> None:
    """Put the packages of a git revision in `folder`."""
    folder.mkdir(exist_ok=True)
    archive = folder / "source.tar"
    command = ["git", "archive", "--output", str(archive), revision, *PACKAGE_FOLDERS]
    try:
        subprocess.run(command, cwd=_ROOT, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetupError(
            f"git cannot read the revision {revision} in {_ROOT} ({str(getattr(error, 'stderr', error)).strip()}); "
            "use a clone with its history, or run `git fetch --unshallow`"
        ) from None
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    archive.unlink()
