"""Changing things from the dashboard."""

import re

from playwright.sync_api import expect

from tests.harness.waiting import wait_for

YEARLY = {"name": "a/b ü?", "cron_expression": "0 0 1 1 *"}


def dead_letter(api, type):
    id = api.post("/jobs", json={"type": type, "max_retries": 0}).json()["id"]
    worker = {"worker_id": "test"}
    [job] = wait_for(lambda: api.post("/jobs/claim", json={"queue_name": "default", **worker}).json()["jobs"])
    api.post(f"/jobs/{id}/fail", json={"error": "no luck", "lease_id": job["lease_id"], **worker}).raise_for_status()
    return id


def test_schedule_is_created_with_a_live_preview(tab, team):
    tab.expected_failures = ["422"]
    tab.visit("schedules", "Schedules")
    tab.link("New schedule").click()
    expect(tab.card("Preview")).to_contain_text("At 09:00, every day (Asia/Tokyo)")
    tab.field("Timing").fill("61 * * * *")
    expect(tab.card("Preview")).to_contain_text("61")
    expect(tab.card("Preview").get_by_role("listitem")).to_have_count(0)
    tab.field("Timing").fill("30 6 * * MON")
    tab.page.get_by_text("Calendar, bounds and jitter").click()
    tab.field("Holidays").fill("JP")
    expect(tab.card("Preview")).to_contain_text(re.compile("At 06:30, on Monday.*holidays in JP"))

    tab.field("Name").fill("weekly")
    tab.field("Payload template").fill("{day: 1}")
    tab.button("Create schedule").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("not JSON")
    expect(tab.field("Payload template")).to_be_focused()

    tab.field("Payload template").fill('{"day": "{{local_date}}", "account": 9007199254740993}')
    tab.button("Create schedule").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("weekly")
    saved = team.api.get("/schedules/weekly").json()
    assert (saved["cron_expression"], saved["timezone"]) == ("30 6 * * MON", "Asia/Tokyo")
    assert saved["calendar"]["holidays"] == "JP"
    assert saved["payload_template"] == {"day": "{{local_date}}", "account": 9007199254740993}


def test_edit_changes_only_what_was_edited(tab, team):
    fields = {"payload_template": [1.0], "tags": ["a"], "starts_at": "2020-01-01T00:00:00.250Z", "sla_seconds": 5}
    before = team.api.post("/schedules", json=YEARLY | fields).raise_for_status().json()
    tab.visit(f"schedules/{before['id']}", YEARLY["name"])
    tab.link("Edit").click()
    tab.field("Timing").fill("@every 2h")
    tab.page.get_by_text("Retries and limits").click()
    tab.field("SLA, seconds").clear()
    tab.button("Save changes").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(YEARLY["name"])

    after = team.api.get(f"/schedules/{before['id']}").json()
    changed = {name for name in before if repr(before[name]) != repr(after[name])}
    assert changed - {"updated_at", "next_run_at", "warnings"} == {"cron_expression", "every_seconds", "sla_seconds"}
    assert (after["every_seconds"], after["sla_seconds"]) == (7200, None)


def test_schedule_is_paused_resumed_triggered_and_deleted(tab, team):
    name, id = YEARLY["name"], team.api.post("/schedules", json=YEARLY).json()["id"]
    tab.visit("schedules", "Schedules")
    tab.button(f"Pause {name}").click()
    expect(tab.rows).to_contain_text("Paused")
    assert team.api.get(f"/schedules/{id}").json()["is_active"] is False

    tab.link(name).click()
    expect(tab.card("Next runs")).to_contain_text("None while it is paused")
    tab.button(f"Resume {name}").click()
    expect(tab.card("Next runs")).to_contain_text("Jan 1")
    tab.button(f"Trigger {name}").click()
    tab.expect_toast(f"Triggered {name}")
    expect(tab.card("History")).to_contain_text("Pending")

    tab.expected_failures = ["404"]  # a refresh may be under way as it goes
    tab.button("Delete").click()
    tab.answer("Delete")
    expect(tab.main).to_contain_text("No schedules yet")


def test_job_is_cancelled_and_a_refusal_is_reported(tab, team):
    first, second = (team.api.post("/jobs", json={"type": type}).json()["id"] for type in ("first", "second"))
    tab.visit(f"jobs/{first}", "first")
    tab.button("Cancel").click()
    tab.answer("Cancel the job")
    expect(tab.card("Timeline")).to_contain_text("Cancelled")
    expect(tab.button("Cancel")).to_have_count(0)

    tab.expected_failures = ["409"]
    tab.visit(f"jobs/{second}", "second")
    tab.button("Cancel").click()
    wait_for(lambda: team.api.post("/jobs/claim", json={"queue_name": "default", "worker_id": "test"}).json()["jobs"])
    tab.answer("Cancel the job")
    tab.expect_toast(team.api.delete(f"/jobs/{second}").json()["message"][1:])
    assert team.api.get(f"/jobs/{second}").json()["status"] == "processing"


def test_dead_letters_are_retried_and_purged_only_when_confirmed(tab, team):
    retried, purged, filtered, last = (dead_letter(team.api, type) for type in ("a", "b", "c", "d"))
    tab.visit("dead-letters", "Dead letters")
    expect(tab.rows.first).to_contain_text("no luck")
    tab.button(f"Retry {retried}").click()
    expect(tab.rows).to_have_count(3)
    tab.button("Purge all").click()
    tab.answer("Go back")
    tab.button(f"Purge {purged}").click()
    tab.answer("Purge")
    expect(tab.rows).to_have_count(2)

    tab.visit("dead-letters?job_type=c")
    expect(tab.rows).to_have_count(1)
    tab.button("Purge all").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("of type c")
    tab.answer("Purge")
    tab.link("Show all").click()
    tab.button("Retry all").click()
    tab.answer("Retry")
    expect(tab.main).to_contain_text("No dead letters")

    found = {id: team.api.get(f"/jobs/{id}").status_code for id in (retried, purged, filtered, last)}
    assert found == {retried: 200, purged: 404, filtered: 404, last: 200}


def test_job_that_is_no_longer_stored_is_explained_from_the_audit_log(tab, team):
    id = dead_letter(team.api, "gone")
    team.api.post("/jobs/dlq/purge", json={"confirm": True}).raise_for_status()
    wait_for(lambda: "no luck" in team.api.get(f"/jobs/{id}/explain").text)
    tab.expected_failures = ["404"]
    tab.visit(f"jobs/{id}", "Job")
    expect(tab.main).to_contain_text("no longer stored")
    expect(tab.card("Explanation")).to_contain_text("no luck")
