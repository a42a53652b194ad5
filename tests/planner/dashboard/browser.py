"""Finding Chromium, and starting it so that it talks to nobody but the pages that it is sent to."""

import os
import shutil
from pathlib import Path

from playwright.sync_api import Browser, Playwright

from tests.planner.dashboard.system_browser import SETTING, find_system_browser

# Read on import, because a test run clears the TICKWHEEL_ settings before its first test.
_CHOSEN = os.environ.get(SETTING)
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class NoBrowser(Exception):
    pass


def find_browser(playwright: Playwright) -> str | None:
    if _CHOSEN:
        if not (path := shutil.which(_CHOSEN)):
            raise NoBrowser(f"{SETTING} is {_CHOSEN!r}, which is not a program")
        return path
    own = playwright.chromium.executable_path
    return find_system_browser() or (own if Path(own).exists() else None)


def launch(playwright: Playwright) -> Browser:
    if not (path := find_browser(playwright)):
        raise NoBrowser(
            "the dashboard's tests need Chromium or Chrome: run `python -m tests.planner.dashboard.ensure_browser`, "
            f"or name yours in {SETTING}"
        )
    return playwright.chromium.launch(executable_path=path, args=_FLAGS)
