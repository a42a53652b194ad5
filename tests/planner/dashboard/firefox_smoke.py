"""The smoke test in Firefox. `make firefox` runs it; its name keeps it out of `make test`, which installs no Firefox."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.cluster import ADMIN_KEY
from tests.planner.dashboard.routes import visit_every_page

# With no name lookups and no proxy, it reaches only the planner.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}


@pytest.fixture(scope="module")
def browser():
    """This channel drives an ordinary Firefox over WebDriver BiDi, and needs no build of Playwright's own."""
    path = shutil.which("firefox") or shutil.which("firefox-esr")
    assert path, "put Firefox on PATH; on Debian: apt-get install firefox-esr"
    options = {"channel": "moz-firefox", "executable_path": path, "firefox_user_prefs": PREFERENCES}
    with sync_playwright() as playwright, playwright.firefox.launch(**options) as running:
        yield running


def test_signing_in_every_page_and_making_a_schedule(open_tab, filled):
    tab = open_tab()
    tab.visit("")
    assert "Firefox" in tab.page.evaluate("navigator.userAgent")
    tab.page.locator("input").fill(ADMIN_KEY)
    tab.button("Sign in").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Overview")

    for route in visit_every_page(tab, filled):
        expect(tab.page.locator("#trouble"), route).to_be_empty()
        expect(tab.main, route).not_to_contain_text("This cannot be shown")

    tab.visit("new-schedule", "New schedule")
    tab.field("Name").fill("from-firefox")
    tab.field("Job type").fill("noop")
    expect(tab.card("Preview").get_by_role("listitem")).to_have_count(5)
    tab.field("Name").press("Enter")
    tab.button("Trigger from-firefox").click()
    expect(tab.card("History")).to_contain_text("Completed")

    tab.visit("schedules", "Schedules")
    tab.field("Filter by name").press_sequentially("firef")
    expect(tab.rows).to_have_count(1)

    tab.visit(f"jobs/{filled.retried}", "fail")
    expect(tab.card("Payload")).to_contain_text(str(2**63 - 1))
