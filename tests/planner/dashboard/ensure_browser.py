"""Install a browser for the dashboard's tests, unless there is one: python -m tests.planner.dashboard.ensure_browser"""

import sys

from playwright.sync_api import sync_playwright

from tests.consent import may_install
from tests.planner.dashboard.browser import NoBrowser, find_browser
from tests.planner.dashboard.system_browser import SETTING, install_with_apt, succeeds


def has_browser() -> bool:
    with sync_playwright() as playwright:
        return find_browser(playwright) is not None


def install_with_playwright() -> None:
    if may_install(
        "The dashboard's tests need a browser. This would download Playwright's Chromium into your own cache, "
        "which needs no root and changes no system package."
    ):
        succeeds(sys.executable, "-m", "playwright", "install", "chromium")


def main() -> None:
    if has_browser():
        return
    for install in (install_with_apt, install_with_playwright):
        install()
        if has_browser():
            return
    raise NoBrowser(
        f"Chromium was not installed: install it or Chrome yourself, or name it in {SETTING}. `make check` needs none."
    )


if __name__ == "__main__":
    try:
        main()
    except NoBrowser as error:
        sys.exit(str(error))
