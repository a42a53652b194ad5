"""An address for each of the app's own routes, so that a check of every page cannot miss a new one."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.planner.dashboard.tab import MARKUP


def visit_every_page(tab, filled):
    """Yield each path once its page is shown."""
    ids = {"schedules": filled.markup_schedule, "jobs": filled.dead, "workflows": filled.workflow, "keys": MARKUP}
    tab.visit("nowhere")
    expect(tab.main).to_contain_text("There is no such page")
    routes = tab.page.evaluate("import('./dashboard/static/js/main.js').then((main) => [...main.PAGES.keys()])")
    assert "jobs/*" in routes
    for route in [*routes, "nowhere"]:
        section = route.partition("/")[0]
        assert "*" not in route or section in ids, f"say in this file what * stands for in {route}"
        tab.visit(route.replace("*", quote(ids.get(section, ""), safe="")))
        # A page takes the focus once it has been drawn.
        tab.page.wait_for_function(_IS_DRAWN)
        expect(tab.main).not_to_contain_text("Working it out")
        yield route
        tab.page.evaluate("document.activeElement.blur()")


_IS_DRAWN = "() => document.activeElement.matches('#page h1')"
