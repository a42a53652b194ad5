"""The user's cache of downloaded programs. An entry is either complete or absent."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.child import Child

_PROGRESS_SECONDS_ON_A_TERMINAL = 0.5
_PROGRESS_SECONDS_IN_A_LOG = 5


def cache_dir() -> Path:
    if chosen := os.environ.get("TICKWHEEL_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tickwheel"


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """Return the cache's directory `name`, calling `build` first if it is absent.

    `build` is given a directory to create. Its parent is scratch space, which is deleted afterwards.
    """
    entry = cache_dir() / name
    if entry.exists():
        return entry
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with entry.with_name(f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another process to install {name}", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not entry.exists():
                _build_then_rename(entry, build)
    except OSError as error:
        raise SetupError(f"cannot install {name}: {error}; TICKWHEEL_CACHE_DIR names another cache") from error
    return entry


def download_with_progress(what: str, downloader: Child, scratch: Path) -> bool:
    """Run `downloader`, showing on stderr how much it has put under `scratch`, and tell whether it succeeded."""
    on_terminal = sys.stderr.isatty()
    interval = _PROGRESS_SECONDS_ON_A_TERMINAL if on_terminal else _PROGRESS_SECONDS_IN_A_LOG
    started = time.monotonic()
    print(f"Downloading {what} into {cache_dir()} (first run only)", file=sys.stderr)
    downloader.start()
    try:
        while downloader.running:
            with suppress(subprocess.TimeoutExpired):
                downloader.wait(interval)
            progress = f"  {_megabytes_under(scratch)} MB on disk after {time.monotonic() - started:.0f} s"
            print(progress, end="\033[K\r" if on_terminal else "\n", file=sys.stderr, flush=True)
    finally:
        downloader.kill()
        if on_terminal:
            print(file=sys.stderr)
    return downloader.returncode == 0


def _build_then_rename(entry: Path, build: Callable[[Path], None]) -> None:
    scratch = entry.with_name(f"{entry.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # a run that was killed may have left it
    scratch.mkdir()
    try:
        build(scratch / entry.name)
        (scratch / entry.name).rename(entry)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _megabytes_under(directory: Path) -> int:
    size_by_inode = {}  # installers hard-link what they unpack
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                status = Path(parent, name).lstat()
                size_by_inode[status.st_ino] = status.st_size
    return sum(size_by_inode.values()) // 1_000_000
