"""An address for each of the app's own routes, so that a check of every page cannot miss a new one."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.planner.dashboard.tab import MARKUP

ROUTES = "import(new URL('dashboard/static/js/main.js', location)).then((main) => [...main.PAGES.keys()])"
# A page takes the focus once it has been drawn.
IS_DRAWN = "document.activeElement.matches('#page h1')"


def path_of(route, filled):
    ids = {"schedules": filled.markup_schedule, "jobs": filled.dead, "workflows": filled.workflow, "keys": MARKUP}
    section = route.partition("/")[0]
    assert "*" not in route or section in ids, f"say in this file what * stands for in {route}"
    return route.replace("*", quote(ids.get(section, ""), safe=""))


def visit_every_page(tab, filled):
    """Yield each route once its page is shown."""
    tab.visit("nowhere")
    expect(tab.main).to_contain_text("There is no such page")
    routes = tab.page.evaluate(ROUTES)
    assert "jobs/*" in routes
    for route in [*routes, "nowhere"]:
        tab.visit(path_of(route, filled))
        tab.page.wait_for_function(f"() => {IS_DRAWN}")
        expect(tab.main).not_to_contain_text("Working it out")
        yield route
        tab.page.evaluate("document.activeElement.blur()")
