"""The system's Chromium. `python -m tests.planner.dashboard.system_browser` installs it if there is no browser.

That needs only the standard library, so it can run while pip does. `ensure_browser` has the last word afterwards.
"""

import os
import shutil
import subprocess
from pathlib import Path

SETTING = "TICKWHEEL_TEST_BROWSER"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


def find_system_browser() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode == 0


def install_with_apt() -> None:
    sudo = () if os.geteuid() == 0 else ("sudo", "-n")
    if not shutil.which("apt-get") or (sudo and not (shutil.which("sudo") and succeeds(*sudo, "true"))):
        return
    print("Installing Chromium for the dashboard's tests", flush=True)
    apt = (*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")
    succeeds(*apt, "update")  # one broken source fails this, and need not stop the install
    succeeds(*apt, "install", "-y", "--no-install-recommends", "chromium", "fonts-dejavu-core")


def _playwright_may_have_one() -> bool:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return "PLAYWRIGHT_BROWSERS_PATH" in os.environ or any(cache.glob("ms-playwright/chromium-*"))


if __name__ == "__main__" and not (os.environ.get(SETTING) or find_system_browser() or _playwright_may_have_one()):
    install_with_apt()
