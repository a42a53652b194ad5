"""Install a browser for the dashboard's tests, unless there is one: python -m tests.dashboard.ensure_browser"""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

from tests.dashboard.browser import SETTING, NoBrowser, find_browser


def has_browser() -> bool:
    with sync_playwright() as playwright:
        return find_browser(playwright) is not None


def succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode == 0


def install_with_apt() -> None:
    sudo = () if os.geteuid() == 0 else ("sudo", "-n")
    if not shutil.which("apt-get") or (sudo and not (shutil.which("sudo") and succeeds(*sudo, "true"))):
        return
    apt = (*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")
    succeeds(*apt, "update")  # one broken source fails this, and need not stop the install
    succeeds(*apt, "install", "-y", "--no-install-recommends", "chromium", "fonts-dejavu-core")


def install_with_playwright() -> None:
    succeeds(sys.executable, "-m", "playwright", "install", "chromium")


def main() -> None:
    if has_browser():
        return
    print("Installing Chromium for the dashboard's tests", flush=True)
    for install in (install_with_apt, install_with_playwright):
        install()
        if has_browser():
            return
    raise NoBrowser(f"Chromium could not be installed: install it or Chrome yourself, or name it in {SETTING}")


if __name__ == "__main__":
    try:
        main()
    except NoBrowser as error:
        sys.exit(str(error))
