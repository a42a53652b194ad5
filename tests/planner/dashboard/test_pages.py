"""What each page shows, empty and filled."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.harness.cluster import ADMIN_KEY
from tests.planner.dashboard.tab import MARKUP

ACTIONS = re.compile("Trigger|Pause|Resume|Delete|Retry|Purge|Cancel|Save|Create|Send")


def every_page(filled):
    """Each address, its heading, and something on it."""
    return [
        ("", "Overview", "Throughput"),
        ("schedules", "Schedules", MARKUP),
        (f"schedules/{filled.markup_schedule}", MARKUP, MARKUP),
        (f"schedules/{filled.markup_schedule}/edit", "Edit schedule", MARKUP),
        ("jobs", "Jobs", MARKUP),
        (f"jobs/{filled.dead}", MARKUP, MARKUP),
        ("workflows", "Workflows", MARKUP),
        (f"workflows/{filled.workflow}", MARKUP, MARKUP),
        ("dead-letters", "Dead letters", MARKUP),
        ("keys", "Keys", MARKUP),
        (f"keys/{quote(MARKUP, safe='')}", MARKUP, "noop"),
        ("queues", "Queues", "default"),
        ("forecast", "Forecast", MARKUP),
        ("report?by=type", "Report", MARKUP),
        ("cluster", "Cluster", "Executors and workers"),
    ]


def test_empty_pages_say_what_would_fill_them(tab, team):
    for path, help in {
        "": "tickwheel submit",
        "schedules": "No schedules yet",
        "jobs": "No jobs yet",
        "workflows": "No workflows yet",
        "dead-letters": "No dead letters",
        "keys": "No key is held",
        "queues": "No queues yet",
        "forecast": "Nothing to forecast",
        "report": "Nothing ran in this month",
        "cluster": f"--tenant {team.name}",
        "nowhere": "There is no such page",
    }.items():
        tab.visit(path)
        expect(tab.main).to_contain_text(help)


def test_every_page_fits_a_phone_and_markup_stays_text(open_tab, filled):
    tab = open_tab(ADMIN_KEY, viewport={"width": 360, "height": 740}, has_touch=True)
    overflowing = "[...document.querySelectorAll('html, .table')].filter((each) => each.scrollWidth > each.clientWidth)"
    for path, title, text in every_page(filled):
        tab.visit(path, title)
        expect(tab.main).to_contain_text(text)
        assert tab.main.locator("script, img").count() == 0, path
        assert tab.page.evaluate(f"{overflowing}.length") == 0, path

    expect(tab.link("Queues")).to_be_hidden()
    tab.button("Menu").tap()
    tab.link("Queues").tap()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Queues")
    expect(tab.link("Keys")).to_be_hidden()


def test_read_key_sees_no_actions_and_only_its_own_workers(open_tab, site, filled):
    tab = open_tab(site.api.post("/tenants/default/api-keys", json={"role": "read"}).json()["key"])
    for path, title, _ in [(f"jobs/{filled.waiting}", "noop", ""), *every_page(filled)]:
        tab.visit(path, title)
        assert tab.main.get_by_role("button", name=ACTIONS).count() == 0, path
        assert tab.main.get_by_role("link", name=re.compile("^(New schedule|Edit)$")).count() == 0, path
    expect(tab.main).to_contain_text("Sign in with the admin key")
    expect(tab.rows).to_contain_text(["Executor"])


def test_overview_charts_what_ran_and_what_is_due(admin, site):
    admin.visit("", "Overview")
    expect(admin.card("Failures").locator("figcaption")).to_contain_text("Failed attempts2")
    expect(admin.card("Lateness").locator("figcaption")).to_contain_text(re.compile(r"p50\d.*p95\d.*p99\d"))
    expect(admin.card("Backlog").locator("figcaption")).to_have_text("Pending1Processing1")
    expect(admin.main.get_by_role("link", name="Dead letters")).to_contain_text("1")

    throughput = admin.card("Throughput")
    throughput.get_by_role("img").press("ArrowLeft")
    expect(throughput.locator("figcaption time")).to_have_text(re.compile(r"\d\d:\d\d:\d\d"))


def test_overview_follows_a_new_schedule_without_a_reload(tab, team):
    tab.visit("", "Overview")
    expect(tab.card("Due in the next hour")).to_contain_text("Nothing is due")
    team.api.post("/schedules", json={"name": "often", "every_seconds": 1500}).raise_for_status()
    expect(tab.card("Due in the next hour").locator("figcaption")).to_contain_text("From schedules2")


def test_schedule_shows_its_timing_in_words_its_runs_and_why(admin, filled):
    admin.visit("schedules", "Schedules")
    row = admin.rows.filter(has_text="nightly")
    expect(row).to_contain_text("At 09:00, every day (UTC)")
    expect(row).to_contain_text("18:00:00")  # in Tokyo
    expect(row.get_by_role("img")).to_have_accessible_name(re.compile(r"Recent runs: \d completed"))

    admin.link("nightly").click()
    expect(admin.card("Next runs").get_by_role("listitem")).to_have_count(5)
    expect(admin.card("Next runs")).to_contain_text("09:00:00 in the schedule\u2019s zone")
    expect(admin.rows.last.get_by_role("link").first).to_have_attribute("href", f"#/jobs/{filled.triggered}")
    with admin.page.expect_response(re.compile(r"/explain\?at=")) as explained:
        admin.link("Why?").last.click()
    assert explained.value.json()["job_id"] == filled.triggered
    expect(admin.link("Back to the latest")).to_be_visible()
    expect(admin.card("Explanation")).to_contain_text("completed")
    expect(admin.card("Explanation")).not_to_contain_text("UTC")


def test_job_shows_its_timeline_attempts_output_and_why(admin, filled):
    admin.visit(f"jobs/{filled.retried}", "fail")
    steps = admin.card("Timeline").locator("strong")
    expect(steps).to_contain_text(["Created", "Started", "Failed", "Started", "Completed"])
    expect(admin.card("Payload")).to_contain_text(str(2**63 - 1))
    admin.card("Attempts").get_by_text("Attempt 1", exact=True).click()
    expect(admin.card("Attempts").locator("pre", has_text="attempt 1 went wrong")).to_be_visible()

    admin.visit(f"jobs/{filled.dead}", MARKUP)
    expect(admin.card("Attempts").locator("h3:text('Output') + pre")).to_have_text(MARKUP)

    admin.visit(f"jobs/{filled.waiting}", "noop")
    admin.card("Explanation").get_by_role("link", name=filled.holding).first.click()
    expect(admin.page.get_by_role("heading", level=1)).to_have_text("hold")


def test_jobs_are_filtered_paged_and_found_by_id(tab, team):
    team.api.post("/jobs/bulk", json={"jobs": [{"type": "bulk"}] * 29 + [{"type": "odd"}]}).raise_for_status()
    job = {"type": "later", "queue_name": "mail", "scheduled_at": "2099-01-01T00:00:00Z"}
    later = team.api.post("/jobs", json=job).json()["id"]
    tab.visit("jobs", "Jobs")
    expect(tab.rows).to_have_count(25)
    tab.link("Next").click()
    expect(tab.rows).to_have_count(5)

    tab.field("Queue").select_option("mail")
    tab.link("Show scheduled jobs").click()
    expect(tab.rows).to_contain_text("Jan 1, 2099, 09:00:00")
    tab.page.evaluate("history.go(-2)")
    expect(tab.field("Queue")).to_have_value("")
    tab.field("Type").fill("odd")
    tab.page.keyboard.press("Enter")
    expect(tab.rows).to_have_count(1)
    tab.page.get_by_role("link", name="Completed").click()
    expect(tab.main).to_contain_text("No job matches")

    tab.field("Open by id").fill(f" {later} ")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("later")
    tab.expected_failures = ["404"]
    tab.visit("jobs/unknown")
    expect(tab.main).to_contain_text("Not found")


def test_keys_forecast_report_and_cluster(admin, site, filled):
    admin.visit("keys", "Keys")
    expect(admin.link("hold")).to_have_attribute("href", f"#/jobs/{filled.holding}")
    expect(admin.link("noop")).to_have_attribute("href", f"#/jobs/{filled.waiting}")

    admin.visit("forecast", "Forecast")
    [finding, *_] = site.api.get("/forecast", params={"days": 7}).json()["findings"]
    expect(admin.card("Clashes")).to_contain_text(finding["summary"])
    expect(admin.card("Timeline").get_by_role("img", name="7 runs")).to_have_count(2)

    admin.visit("report", "Report")
    expect(admin.rows.filter(has_text="nightly")).to_contain_text("100%")
    admin.link("By job type").click()
    expect(admin.rows.filter(has_text="sleep")).to_contain_text("100%")

    admin.visit("cluster", "Cluster")
    [shard, *_] = site.api.get("/cluster").json()["shards"]
    expect(admin.card("Shard owners")).to_contain_text(f"{shard['dispatcher']}: 0\u20133")
    expect(admin.card("Topics").locator("tbody tr", has_text=site.topic())).to_contain_text("0\u20133")
