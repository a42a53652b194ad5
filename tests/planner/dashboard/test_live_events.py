"""Pages that follow the stream of events."""

from playwright.sync_api import expect

# With this, no page is refreshed by its timer.
NO_TIMER = "const later = setTimeout; setTimeout = (run, ms) => (ms >= 2000 ? 0 : later(run, ms));"
# Each load of this page meets an event, until the third. It returns the loads that were drawn.
EVENTS_DURING_LOADS = """async () => {
    const live = await import(new URL("dashboard/static/js/live.js", location)), drawn = [];
    let loads = 0;
    return new Promise((resolve) => live.show({
        async load() {
            const number = await ++loads;
            if (number < 3) live.refreshNow();
            return number;
        },
        render: (number) => void (drawn.push(number), number === 3 && resolve(drawn)),
    }, { path: "slow", query: {} }));
}"""


def test_a_job_and_a_workflow_change_on_screen_with_no_polling(tab, team, tmp_path):
    later = {"type": "mail", "scheduled_at": "2099-01-01T00:00:00Z"}
    job = team.api.post("/jobs", json=later).json()["id"]
    workflow = team.api.post("/workflows", json={"name": "night", "jobs": [{"name": "a", **later}]}).json()
    tab.page.add_init_script(NO_TIMER)

    for page, method, change in (
        (f"jobs/{job}", "DELETE", ""),
        (f"workflows/{workflow['workflow_id']}", "POST", "/cancel"),
    ):
        with tab.page.expect_response(lambda response: "/api/v1/events?" in response.url):
            tab.visit(page)
        cancelled = tab.main.get_by_text("Cancelled", exact=True)
        expect(cancelled).to_have_count(0)
        team.api.request(method, f"/{page}{change}").raise_for_status()
        expect(cancelled.first).to_be_visible()
    tab.page.screenshot(path=tmp_path / "workflow.png")

    tab.visit("keys", "Keys")
    assert tab.page.evaluate(EVENTS_DURING_LOADS) == [1, 2, 3]
