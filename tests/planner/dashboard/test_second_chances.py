"""Clearing a dead letter's steps, freeing an idempotency key, and a job that is postponed."""

from playwright.sync_api import expect

from tests.planner.dashboard.tab import MARKUP


def tick(tab, name):
    tab.page.get_by_role("dialog").get_by_role("checkbox", name=name).press("Space")


def test_a_step_that_recorded_a_bad_value_is_cleared(admin, site):
    first, second = (site.submit("convert", MARKUP) for _ in range(2))
    for id, choice, result in ((first, "rate", [1, 1]), (second, "All steps", [2, 1])):
        site.wait(id, "deadletter")
        admin.visit(f"jobs/{id}", "convert")
        admin.button("Clear steps and retry").press("Enter")
        expect(admin.page.get_by_role("dialog")).to_contain_text(MARKUP)
        expect(admin.page.get_by_role("dialog")).to_contain_text("Step · recorded 0")
        tick(admin, choice)
        admin.button("Clear and retry").press("Enter")

        expect(admin.card("Steps")).to_contain_text("Results are not kept")
        assert site.job(id)["result"] == result
        expect(admin.card("Timeline")).to_contain_text(f"cleared {'rate' if id == first else 'all steps'} ·")
        admin.visit("queues", "Queues")


def test_an_idempotency_key_is_freed_at_a_cancel_or_after_it(tab, team):
    def submit(key):
        job = {"type": "mail", "idempotency_key": key, "scheduled_at": "2099-01-01T00:00:00Z"}
        return team.api.post("/jobs", json=job).json()

    tab.visit(f"jobs/{submit(MARKUP)['id']}", "mail")
    tab.button("Cancel").press("Enter")
    tab.button("Cancel the job").press("Enter")
    tab.button("Free its idempotency key").press("Enter")
    assert submit(MARKUP)["status"] == "cancelled"
    tab.button("Free the key").press("Enter")
    tab.expect_toast("no longer has the key")

    second = submit(MARKUP)
    assert second["created"]
    tab.visit(f"jobs/{second['id']}", "mail")
    tab.button("Cancel").press("Enter")
    tick(tab, "Free its idempotency key")
    tab.button("Cancel the job").press("Enter")
    expect(tab.card("Timeline")).to_contain_text("Cancelled")

    assert submit(MARKUP)["created"]
    tab.visit("jobs?job_type=mail", "Jobs")
    tab.button("Cancel all").press("Enter")
    tick(tab, "Free their idempotency keys")
    tab.button("Cancel the jobs").press("Enter")
    tab.expect_toast("Cancelled 1 job")
    assert submit(MARKUP)["created"]


def test_a_postponed_job_shows_no_failure(admin, site):
    id = site.submit("poll")
    admin.visit(f"jobs/{id}", "poll")

    expect(admin.card("Attempts")).to_contain_text("Postponed")
    expect(admin.card("Timeline")).to_contain_text("the export is not ready")
    expect(admin.main.locator(".bad")).to_have_count(0)
    site.api.delete(f"/jobs/{id}").raise_for_status()
