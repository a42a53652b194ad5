"""Workflows, a job's waits, and schedules that start workflows."""

import re

from playwright.sync_api import expect

from tests.harness.waiting import wait_for
from tests.planner.dashboard.tab import MARKUP

WORKER = {"worker_id": "test"}


def submit(api, name, jobs):
    return api.post("/workflows", json={"name": name, "jobs": jobs}).raise_for_status().json()["workflow_id"]


def fail_one(api):
    claim = {"queue_name": "default", "limit": 1, **WORKER}
    [job] = wait_for(lambda: api.post("/jobs/claim", json=claim).json()["jobs"])
    failure = {"error": "no luck", "lease_id": job["lease_id"], **WORKER}
    api.post(f"/jobs/{job['id']}/fail", json=failure).raise_for_status()
    return job["id"]


def node(tab, name):
    return tab.card("Graph").get_by_role("link", name=name)


def test_a_failed_workflow_is_found_retried_and_cancelled(tab, team):
    first = {"name": "extract", "type": "read", "max_retries": 0}
    id = submit(team.api, "nightly", [first, {"name": "load", "type": "write", "depends_on": ["extract"]}])
    failed = fail_one(team.api)
    submit(team.api, "other", [first])
    wait_for(lambda: team.api.get(f"/workflows/{id}").json()["status"] == "failed")
    tab.visit("workflows", "Workflows")
    expect(tab.rows).to_have_count(2)
    tab.link("Failed").click()
    expect(tab.page).to_have_url(re.compile(r"\?status=failed$"))
    expect(tab.rows).to_have_text([re.compile("nightly.*0 of 2 completed, 1 dead-lettered, 1 skipped")])

    tab.link("nightly").click()
    expect(node(tab, "extract Dead letter")).to_have_attribute("href", f"#/jobs/{failed}")
    assert node(tab, "extract").bounding_box()["x"] < node(tab, "load Skipped").bounding_box()["x"]
    tab.button("Retry from the failure").press("Enter")
    tab.page.get_by_role("dialog").get_by_role("button", name="Retry").press("Enter")
    expect(node(tab, "load")).to_contain_text("Scheduled")
    tab.button("Cancel").press("Enter")
    tab.answer("Cancel the workflow")
    wait_for(lambda: team.api.get(f"/workflows/{id}").json()["status"] == "cancelled")

    node(tab, "load").press("Enter")
    expect(tab.card("Dependencies").get_by_role("listitem")).to_have_text(["extractCancelled"])
    expect(tab.card("Details").get_by_role("link", name=id, exact=True)).to_have_attribute("href", f"#/workflows/{id}")


def test_a_wide_fan_out_is_folded_opens_on_its_failure_and_is_not_read_twice(tab, team):
    parts = [{"name": f"part-{n}", "type": "transform", "max_retries": 0} for n in range(600)]
    load = {"name": "load", "type": "write", "depends_on": [part["name"] for part in parts], "dependency_mode": "ended"}
    id = submit(team.api, "wide", [*parts, load])
    failed = fail_one(team.api)
    wait_for(lambda: team.api.get(f"/workflows/{id}?jobs=false").json()["failed_jobs"])
    tab.visit(f"workflows/{id}", "wide")
    expect(tab.card("Graph").get_by_role("link")).to_have_count(2)
    expect(node(tab, "transform")).to_contain_text("1 dead-lettered599 pending")

    asked = []
    tab.page.on("request", lambda request: asked.append(request.url.partition("?")[2]))
    node(tab, "transform").press("Enter")
    expect(tab.card("Jobs").get_by_role("link", name="All 600")).to_be_visible()
    expect(tab.rows.first.get_by_role("link")).to_have_attribute("href", f"#/jobs/{failed}")
    assert set(asked) == {"jobs=false"}


def test_a_waiting_job_shows_its_steps_and_takes_a_signal(admin, site):
    id = site.submit("collect", MARKUP)
    wait_for(lambda: any(step["kind"] == "signal" for step in site.api.get(f"/jobs/{id}/steps").json()))
    site.wait(id, "scheduled")
    admin.visit(f"jobs/{id}", "collect")
    expect(admin.rows.first).to_contain_text(f"{MARKUP}SignalWaitingTimes out")
    expect(admin.card("Attempts")).to_contain_text("Suspended")
    expect(admin.button("Reschedule")).to_have_count(0)

    admin.button("Send a signal").click()
    expect(admin.field("Name")).to_have_value(MARKUP)
    admin.field("Value").fill("{cents")
    assert "not JSON" in admin.field("Value").evaluate("field => field.validationMessage")
    admin.field("Value").fill('{"cents": 900}')
    admin.answer("Send")
    expect(admin.rows.filter(has_text=MARKUP)).to_contain_text('Done{"cents":900}')
    expect(admin.rows.first).to_contain_text("graceSleepWaitingUntil")
    expect(admin.card("Timeline")).to_contain_text("Signalled")
    expect(admin.main.locator(".bad")).to_have_count(0)

    admin.link("Open the workflow").click()
    expect(admin.card("Graph")).to_contain_text("Completed")
    expect(admin.card("Details")).to_contain_text(f"Started by{id}")
    site.api.delete(f"/jobs/{id}").raise_for_status()


def test_a_schedule_links_to_its_workflow_and_keeps_it_through_an_edit(tab, team):
    workflow = {"jobs": [{"name": "extract", "type": "read"}]}
    schedule = {"name": "nightly", "cron_expression": "0 0 1 1 *", "workflow": workflow}
    id = team.api.post("/schedules", json=schedule).raise_for_status().json()["id"]
    team.api.post(f"/schedules/{id}/trigger").raise_for_status()
    tab.visit(f"schedules/{id}/edit", "Edit schedule")
    expect(tab.field("Job type")).to_be_hidden()
    tab.field("Timing").fill("0 0 2 1 *")
    tab.button("Save changes").click()
    expect(tab.card("Workflow")).to_contain_text("a workflow of 1 job: extract")
    stored = team.api.get(f"/schedules/{id}").json()
    assert (stored["cron_expression"], stored["workflow"]) == ("0 0 2 1 *", workflow)

    tab.link("Open the latest").click()
    expect(node(tab, "extract")).to_be_visible()
