"""A job's progress and log, as they come."""

from playwright.sync_api import expect

from tests.planner.dashboard.tab import MARKUP


def claim(api):
    request = {"queue_name": "default", "worker_id": "test", "wait_seconds": 30, "lease_duration_secs": 600}
    [job] = api.post("/jobs/claim", json=request).json()["jobs"]
    path, lease = f"/jobs/{job['id']}", {"lease_id": job["lease_id"]}
    return lambda verb, **fields: api.post(f"{path}/{verb}", json=lease | fields).raise_for_status()


def test_lines_and_progress_come_while_the_page_is_open(tab, team, tmp_path):
    id = team.api.post("/jobs", json={"type": "mail", "backoff": {"kind": "fixed", "delay_seconds": 0}}).json()["id"]
    report = claim(team.api)
    report("logs", lines=[{"message": f"sent mail {number}"} for number in range(600)])
    tab.visit(f"jobs/{id}", "mail")
    lines = tab.card("Log").get_by_role("log").locator("p")
    expect(lines).to_have_count(500)
    expect(tab.card("Progress")).to_have_count(0)

    report("logs", lines=[{"level": "error", "message": "it broke\nTraceback (most recent call last):\n  OSError"}])
    report("fail", error="it broke")
    report = claim(team.api)
    report("progress", fraction=0.4, message=MARKUP)
    report("logs", lines=[{"level": "warning", "message": f"{MARKUP} {'long' * 60}"}])

    expect(lines.last).to_contain_text(MARKUP)
    expect(lines.last).to_be_in_viewport()
    expect(tab.card("Log").get_by_role("heading", level=3)).to_have_text(["Attempt 1", "Attempt 2"])
    expect(tab.card("Progress")).to_contain_text(f"40%{MARKUP}")
    expect(tab.page.get_by_role("progressbar")).to_have_attribute("value", "0.4")
    tab.page.screenshot(path=tmp_path / "job.png", full_page=True)

    tab.link("Show all").click()
    expect(lines).to_have_count(602)
    tab.page.set_viewport_size({"width": 390, "height": 800})
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390
    tab.page.screenshot(path=tmp_path / "phone.png", full_page=True)
