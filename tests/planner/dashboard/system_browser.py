"""The system's Chromium. `python -m tests.planner.dashboard.system_browser` installs it if there is no browser.

That needs only the standard library, so it can run while pip does. `ensure_browser` has the last word afterwards.
At a terminal it leaves everything to `ensure_browser`, so that the question is asked once.
"""

import os
import shutil
import subprocess
from pathlib import Path

from tests.consent import has_terminal, may_install

SETTING = "TICKWHEEL_TEST_BROWSER"
# The shell draws pages as Chromium does, but builds no window around each tab.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_PACKAGES = ("chromium-headless-shell", "fonts-dejavu-core")


def find_system_browser() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode == 0


def install_with_apt() -> None:
    sudo = () if os.geteuid() == 0 else ("sudo", "-n")
    if not shutil.which("apt-get") or (sudo and not (shutil.which("sudo") and succeeds(*sudo, "true"))):
        return
    if not may_install(
        f"The dashboard's tests need a browser, and none was found. To use one of your own, name it in {SETTING}.\n"
        f"This would run apt-get as root, and install the system packages {' and '.join(_PACKAGES)} "
        "with their dependencies."
    ):
        return
    apt = (*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")
    succeeds(*apt, "update")  # one broken source fails this, and need not stop the install
    succeeds(*apt, "install", "-y", "--no-install-recommends", *_PACKAGES)


def _playwright_may_have_one() -> bool:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return "PLAYWRIGHT_BROWSERS_PATH" in os.environ or any(cache.glob("ms-playwright/chromium-*"))


def _may_have_one() -> bool:
    return bool(os.environ.get(SETTING) or find_system_browser() or _playwright_may_have_one())


if __name__ == "__main__" and not (has_terminal() or _may_have_one()):
    install_with_apt()
