"""The smoke test in Firefox, for `make firefox`. Its name keeps it out of `make test`, which installs no Firefox.

Playwright cannot drive an ordinary Firefox, so this uses Selenium.
"""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.harness import wait_for
from tests.harness.cluster import ADMIN_KEY
from tests.planner.dashboard.routes import IS_DRAWN, ROUTES, path_of
from tickwheel_cli.local.conda import conda_prefix

# With no name lookups and no proxy, it reaches only the planner.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}
NOTE_ERRORS = """window.problems = [];
    for (const name of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(name, (event) => problems.push(String(event.message ?? event.reason ?? event.blockedURI)));
    }"""


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    path = shutil.which("firefox") or shutil.which("firefox-esr")
    assert path, "put Firefox on PATH; on Debian: apt-get install firefox-esr"
    options.binary_location = path
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    geckodriver = shutil.which("geckodriver") or str(
        conda_prefix("geckodriver", "0.37.1", instead="put geckodriver on PATH") / "bin/geckodriver"
    )
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        yield driver


def test_signing_in_every_page_and_making_a_schedule(firefox, site, filled):
    def text(selector="main"):
        return firefox.execute_script("return document.querySelector(arguments[0])?.textContent ?? ''", selector)

    def find(selector):
        return wait_for(lambda: firefox.find_elements(By.CSS_SELECTOR, selector))[0]

    def visit(path):
        firefox.execute_script("document.activeElement.blur(); location.hash = arguments[0]", f"#/{path}")
        wait_for(lambda: firefox.execute_script(f"return {IS_DRAWN}"), what=f"the page {path!r}")

    # The driver's import starts a second copy of the app, so the routes are read in a visit of their own.
    firefox.get(site.url)
    routes = firefox.execute_script(f"return {ROUTES}")
    firefox.refresh()
    firefox.execute_script(NOTE_ERRORS)
    find("input").send_keys(ADMIN_KEY, Keys.ENTER)
    wait_for(lambda: "Throughput" in text())

    visit("nowhere")
    for route in routes:
        visit(path_of(route, filled))
        assert text("h1") and not text("#trouble") and "Back to the list" not in text(), route

    visit("new-schedule")
    wait_for(lambda: "every day" in text("[aria-label=Preview]"))
    find("[name=type]").send_keys("noop")
    find("[name=name]").send_keys("from-firefox", Keys.ENTER)
    find("[aria-label='Trigger from-firefox']").send_keys(Keys.ENTER)
    wait_for(lambda: "Completed" in text("[aria-label=History]"))

    visit("schedules")
    find("[name=q]").send_keys("firef")
    wait_for(lambda: "1 schedule" in text())

    visit(f"jobs/{filled.retried}")
    assert str(2**63 - 1) in text("[aria-label=Payload]")
    assert firefox.execute_script("return window.problems") == []
