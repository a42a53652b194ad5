"""Telling `tickwheel up --reload` which files the app is made of: those that any of its processes imports."""

import os
import sys
from contextlib import suppress
from typing import Any

IMPORT_LOG_VARIABLE = "TICKWHEEL_INTERNAL_IMPORT_LOG"


def log_imports() -> None:
    """From now on, add each module's path and a NUL to the file that `up` has named, if it has named one."""
    if not (log_path := os.environ.get(IMPORT_LOG_VARIABLE)):
        return

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and (path := getattr(arguments[0], "co_filename", "")).endswith(".py"):
            with suppress(OSError), open(log_path, "ab") as log:
                log.write(os.fsencode(os.path.abspath(path)) + b"\0")

    sys.addaudithook(note)
