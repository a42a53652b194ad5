"""Filtering the Jobs page, and changing all that match."""

from playwright.sync_api import expect

from tests.planner.dashboard.tab import MARKUP
from tests.planner.dashboard.test_actions import dead_letter

FAR_OFF = "2099-01-01T00:00:00Z"


def submit(team, **fields):
    return team.api.post("/jobs", json={"type": "mail", "scheduled_at": FAR_OFF, **fields}).json()["id"]


def read(team, field, *ids):
    return [team.api.get(f"/jobs/{id}").json()[field] for id in ids]


def test_filters_stay_in_the_address_and_an_action_is_on_the_jobs_that_it_counted(tab, team):
    tagged, other = [submit(team, tags=[MARKUP]) for _ in "12"], submit(team)
    dead, dialog = dead_letter(team.api, "report"), tab.page.get_by_role("dialog")
    tab.visit("jobs", "Jobs")
    tab.field("Tag").fill(MARKUP)
    tab.button("Reprioritise all").click()
    expect(dialog).to_contain_text(f"Reprioritise 2 jobs tagged {MARKUP}?")
    tab.field("Priority").fill("7")
    tab.answer("Reprioritise")
    tab.expect_toast("Reprioritised 2 jobs.")
    assert read(team, "priority", *tagged, other) == [7, 7, 0]

    tab.page.reload()
    expect(tab.field("Tag")).to_have_value(MARKUP)
    expect(tab.rows).to_have_count(2)
    tab.button("Cancel all").click()
    expect(dialog).to_contain_text("Cancel 2 jobs")
    newcomer = submit(team, tags=[MARKUP])
    tab.answer("Cancel the jobs")
    tab.expect_toast("Cancelled 2 jobs.")
    assert read(team, "status", *tagged, other, newcomer) == ["cancelled", "cancelled", "scheduled", "scheduled"]

    tab.visit("jobs?q=repo&created_after=2020-01-01T00:00")
    expect(tab.rows).to_contain_text([dead])
    tab.button("Retry all").click()
    expect(dialog).to_contain_text("Retry 1 job containing repo, created after")
    tab.answer("Retry")
    tab.expect_toast("Retried 1 job.")
    assert read(team, "status", dead) != ["deadletter"]


def test_a_job_is_rescheduled_and_reprioritised_on_its_page(tab, team):
    id = submit(team)
    tab.visit(f"jobs/{id}", "mail")
    tab.button("Reschedule").click()
    tab.field("New time").fill("2090-01-04T09:00")
    tab.answer("Reschedule")
    tab.expect_toast("Rescheduled the job.")
    tab.button("Reprioritise").click()
    tab.field("Priority").fill("-3")
    tab.answer("Reprioritise")
    expect(tab.card("Details")).to_contain_text("Priority-3")
    assert read(team, "scheduled_at", id) == ["2090-01-04T00:00:00Z"]
