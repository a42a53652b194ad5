"""Watching the files that the executor is made of: the config file, and the Python files that the app imports."""

import os
import sys
from collections.abc import Generator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from watchfiles import Change, watch

from tickwheel.errors import SetupError
from tickwheel_cli.local.up.data_folder import DataFolder
from tickwheel_cli.local.up.options import UpOptions

# A save counts once the files have been still for the first of these times, or after the second if they never are.
_STILL_MS, _LONGEST_MS = 50, 200
_INSTALLED = {"site-packages", "dist-packages", ".venv", "node_modules"}


class Saves(NamedTuple):
    of_app: list[Path]
    # These Python files have not been imported, but may be what a failed start was missing.
    others: list[Path]


class AppFiles:
    def __init__(self, options: UpOptions, folder: DataFolder) -> None:
        self._folder = folder
        self._config = options.config and options.config.resolve()
        self._imported: set[Path] = set()
        self._imported_folders: set[Path] = set()
        self._log_read = 0
        folder.import_log.write_bytes(b"")
        # Folders are watched, not files, because an editor may save by putting a new file in the old one's place.
        self._watches = [_watch(_source_folders(), recursive=True)] if options.app else []
        if self._config:
            self._watches.append(_watch([self._config.parent], recursive=False))
        self.saves()  # a watch begins when it is first asked

    def saves(self) -> Saves:
        """Wait a moment, and return what has changed since the last call."""
        try:
            changes = {(change, Path(path)) for each in self._watches for change, path in next(each)}
        except OSError as error:
            raise SetupError(f"--reload cannot watch the app's files: {error}") from None
        changes = {(change, path) for change, path in changes if self._may_matter(path)}
        if changes:
            self._read_import_log()
        of_app = {path for change, path in changes if self._is_of_app(change, Path(os.path.realpath(path)))}
        sources = {path for _, path in changes if path.suffix == ".py" and not path.name.startswith(".")}
        for source in sources:
            # Python trusts its compiled copy of a file that has kept its size, and its time in whole seconds.
            with suppress(OSError):
                os.unlink(cache_from_source(str(source)))
        return Saves(sorted(of_app), sorted(sources - of_app))

    def close(self) -> None:
        for each in self._watches:
            each.close()
        self._folder.import_log.unlink(missing_ok=True)

    def _may_matter(self, path: Path) -> bool:
        is_servers = path.is_relative_to(self._folder.redis) or path.is_relative_to(self._folder.kafka)
        return path == self._config or not (is_servers or _INSTALLED.intersection(path.parts))

    def _is_of_app(self, change: Change, path: Path) -> bool:
        if path == self._config or path in self._imported:
            return True
        # When a folder is moved, its files get no events of their own.
        return change != Change.modified and path in self._imported_folders

    def _read_import_log(self) -> None:
        with self._folder.import_log.open("a+b") as log:
            log.seek(self._log_read)
            *paths, unfinished = log.read().split(b"\0")
            self._log_read = log.tell() - len(unfinished)
        for path in filter(self._may_matter, {Path(os.fsdecode(path)) for path in paths}):
            self._imported.add(real := Path(os.path.realpath(path)))
            self._imported_folders.update(real.parents)


def _source_folders() -> list[Path]:
    """The working directory, and any folder that PYTHONPATH or an editable install has added."""
    added = {Path(entry).resolve() for entry in sys.path if os.path.isdir(entry)}
    prefixes = [Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)]
    python_folders = [prefix / name for prefix in prefixes for name in ("bin", "lib", sys.platlibdir)]
    own = [
        folder
        for folder in added
        if not _INSTALLED.intersection(folder.parts) and not any(map(folder.is_relative_to, python_folders))
    ]
    return [Path.cwd(), *(folder for folder in own if not folder.is_relative_to(Path.cwd()))]


def _watch(folders: list[Path], recursive: bool) -> Generator[set[tuple[Change, str]], None, None]:
    return watch(
        *folders,
        watch_filter=None,
        step=_STILL_MS,
        debounce=_LONGEST_MS,
        rust_timeout=1,
        yield_on_timeout=True,
        recursive=recursive,
        ignore_permission_denied=True,
    )
