"""Every page under axe in both themes, and under a finger."""

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.harness.cluster import ADMIN_KEY
from tests.planner.dashboard.routes import visit_every_page

AXE = """async ([exclude, only]) =>
    (await axe.run({ exclude }, { resultTypes: ["violations"], preload: false, ...only })).violations
    .flatMap((rule) => rule.nodes.map((node) => `${rule.id}: ${node.html.slice(0, 150)} ${node.failureSummary}`))"""
# A link inside a sentence is exempt, and a checkbox is pressed by its label.
SMALL_TARGETS = """[...document.querySelectorAll("a[href], button, input, select, summary")]
    .filter((each) => !each.matches("p a, [type=checkbox]"))
    .filter((each) => each.checkVisibility())
    .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => each.outerHTML.slice(0, 150))"""


def violations(page, exclude=()):
    """A theme changes only colours, so the second is checked for only the rules about those."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    page.emulate_media(color_scheme="light")
    found = page.evaluate(AXE, [exclude, {}])
    page.emulate_media(color_scheme="dark")
    in_the_dark = page.evaluate(AXE, [exclude, {"runOnly": ["color-contrast", "link-in-text-block"]}])
    return found + [f"dark {each}" for each in in_the_dark]


def test_axe_finds_nothing_on_any_page_in_either_theme(open_tab, admin, filled):
    # The sidebar is the same everywhere, so it is checked on the first page. The list of zones is long and hidden.
    found = {
        route: violations(admin.page, [".sidebar", "datalist"] if route else [])
        for route in visit_every_page(admin, filled)
    }

    admin.visit(f"jobs/{filled.waiting}", "noop")
    admin.button("Send a signal").click()
    found["a dialog"] = violations(admin.page)

    stranger = open_tab()
    stranger.visit("")
    expect(stranger.button("Sign in")).to_be_visible()
    found["the sign-in form"] = violations(stranger.page)

    assert not any(found.values()), "\n".join(f"{where}: {each}" for where in found for each in found[where])
    stranger.page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert any(each.startswith("button-name") for each in violations(stranger.page))


def test_every_touch_target_has_44_px(open_tab, filled):
    tab = open_tab(ADMIN_KEY, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    found = {route: tab.page.evaluate(SMALL_TARGETS) for route in visit_every_page(tab, filled)}

    assert {route: small for route, small in found.items() if small} == {}
