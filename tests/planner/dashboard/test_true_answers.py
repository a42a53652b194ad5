"""Reports, forecasts, previews and reasons say what is so."""

import csv
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.harness import wait_for
from tests.planner.dashboard.doing import claim, command, complete
from tests.planner.dashboard.tab import MARKUP

FORMULA = "=SUM(1,2) 請求"


def create(team, name, **fields):
    return team.api.post("/schedules", json={"name": name, **fields}).raise_for_status().json()


def test_report_counts_every_run_and_can_be_handed_on(open_tab, team, site):
    def counted(runs):
        wait_for(lambda: team.api.get("/reports/reliability").json()["all_jobs"]["runs"] == runs)

    team.api.post("/jobs", json={"type": FORMULA}).raise_for_status()
    complete(team, claim(team))
    counted(1)
    tab, month = open_tab(team.key, color_scheme="dark"), team.api.get("/reports/reliability").json()["month"]
    tab.visit("report", "Report")
    expect(tab.rows).to_contain_text(FORMULA)
    expect(tab.main).to_contain_text(f"tenant {team.name}")
    assert tab.page.url.endswith(f"report?month={month}")
    assert re.search(r"all jobs +1 ", command(site, team, "report"))

    with tab.page.expect_download() as download:
        tab.link("Download CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["type"], row["runs"], row["tenant"]) == (f"'{FORMULA}", "1", team.name)
    assert download.value.suggested_filename == f"tickwheel-{team.name}-{month}-by-type.csv"

    create(team, "yearly", cron_expression="0 9 1 1 *", sla_seconds=0.001)
    team.api.post("/schedules/yearly/trigger").raise_for_status()
    job = claim(team)
    wait_for(lambda: team.api.get("/reports/reliability").json()["total"]["sla_missed"])
    complete(team, job)
    counted(2)
    tab.link("By schedule").click()
    expect(tab.main).to_contain_text("Runs of all jobs2")
    expect(tab.main).to_contain_text("The rows count 1 run, and the month had 2")
    expect(tab.rows.locator("[data-label='SLA missed']")).to_have_text("1")

    tab.page.evaluate("document.documentElement.dataset.theme = 'dark'")
    tab.page.emulate_media(media="print")
    expect(tab.page.locator("body")).to_have_css("color", "rgb(23, 26, 36)")
    expect(tab.page.locator(".sidebar")).to_be_hidden()


def test_forecast_says_what_to_move_and_when_a_figure_is_a_lower_bound(tab, team):
    for name, cron in {"weekday": "0 9 * * 1-5", "zdaily": "0 9 * * *", "saturday": "1 9 * * 6"}.items():
        create(team, name, cron_expression=cron, key="db", overlap="skip")
    for name in ("one", "other"):
        create(team, name, cron_expression="*/20 * * * * *", key="busy", overlap="skip", max_retries=0)

    tab.visit("forecast", "Forecast")

    # Saturday's run is at 09:01, and its third retry may come at 09:02:28.
    expect(tab.card("Clashes")).to_contain_text("Move 'zdaily' 3 min later, to 09:03 UTC. Any start from then to 23:59")
    expect(tab.card("Clashes")).to_contain_text("At least 10,100 times")
    expect(tab.main).to_contain_text("Foreseen: at least 2 collisions")


def test_preview_is_what_is_saved_and_refusals_use_the_forms_words(tab, team):
    def first_time(card):
        return tab.card(card).locator("time").first

    def next_run():
        return datetime.fromisoformat(team.api.get("/schedules/renamed").json()["next_run_at"])

    id = create(team, "hourly", every_seconds=3600, jitter_seconds=900)["id"]
    create(team, "taken", every_seconds=3600)
    tab.visit(f"schedules/{id}/edit", "Edit schedule")
    tab.field("Name").fill("renamed")
    tab.field("Timing").fill("@every 2h")
    expect(tab.card("Preview")).to_contain_text("2 hours")
    previewed = first_time("Preview").get_attribute("datetime")
    tab.button("Save changes").click()
    expect(first_time("Next runs")).to_have_attribute("datetime", previewed)
    expect(first_time("Next runs")).to_contain_text(str(next_run().astimezone(ZoneInfo("Asia/Tokyo")).year))
    assert datetime.fromisoformat(previewed) == next_run()

    tab.expected_failures = ["409", "422"]
    tab.visit("new-schedule", "New schedule")
    tab.field("Name").fill("taken")
    tab.page.get_by_text("Calendar, bounds and jitter").click()
    tab.field("Other closed dates").fill("2031-01-01, soon")
    tab.field("Name").press("Enter")
    expect(tab.main.get_by_role("alert")).to_contain_text("Other closed dates, number 2: ")
    expect(tab.field("Other closed dates")).to_be_focused()
    tab.field("Other closed dates").fill("")
    tab.field("Name").press("Enter")
    expect(tab.main.get_by_role("alert")).to_contain_text("Name: a different schedule is already named 'taken'")

    timing = {"name": "spread", "cron_expression": "0 9 1 1 *", "jitter_seconds": 900}
    preview = team.api.post("/schedules/preview", json=timing).json()
    start = datetime.fromisoformat(preview["next"][0]) + timedelta(milliseconds=preview["jitter_ms"])
    assert start == datetime.fromisoformat(create(team, **timing)["next_run_at"])


def test_a_skipped_run_names_the_schedule_that_held_its_key(tab, team):
    for name in ("backup", "export"):
        create(team, name, cron_expression="0 9 1 1 *", key="db", overlap="skip")
        team.api.post(f"/schedules/{name}/trigger").raise_for_status()

    tab.visit("schedules/export", "export")

    expect(tab.card("History")).to_contain_text("a run of 'backup' held its key 'db'")


def test_a_failed_job_shows_what_went_wrong_on_the_first_screen(admin, filled):
    admin.visit(f"jobs/{filled.dead}", MARKUP)

    expect(admin.card("Attempts").locator("pre").last).to_be_in_viewport(ratio=1)


def test_a_calendar_schedule_made_in_the_form_fires_at_its_time(tab, team):
    """Its day, tomorrow, is closed, so the run moves to today. The zone is one where midnight is far off."""
    zone = ZoneInfo("UTC" if 2 < datetime.now(UTC).hour < 22 else "Asia/Tokyo")
    tab.visit("new-schedule", "New schedule")
    tomorrow = datetime.now(zone).date() + timedelta(days=1)
    tab.field("Name").fill("payday")
    tab.field("Time zone").fill(zone.key)
    tab.page.get_by_text("Calendar, bounds and jitter").click()
    tab.field("Other closed dates").fill(str(tomorrow))
    tab.field("On a closed day").select_option("previous")
    due = datetime.now(zone).replace(microsecond=0) + timedelta(seconds=5)
    tab.field("Timing").fill(f"{due.second} {due.minute} {due.hour} {tomorrow.day} {tomorrow.month} *")
    tab.button("Create schedule").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("payday")

    complete(team, claim(team))

    expect(tab.card("History").locator("tbody tr")).to_contain_text("Completed")
    [run] = team.api.get("/schedules/payday/history").json()
    assert datetime.fromisoformat(run["started_at"]) >= datetime.fromisoformat(run["scheduled_at"]) == due
