"""Finding one among many schedules, keys, waiters and jobs, in the page, the API and the command line."""

import re

from playwright.sync_api import expect

from tests.harness import wait_for
from tests.planner.dashboard.doing import claim, command, fail


def test_schedules_are_filtered_as_typed_sorted_and_counted(tab, team, site):
    many = [{"name": f"sync-{n:03}", "cron_expression": "0 9 1 1 *"} for n in range(60)]
    many += [{"name": "EU-Billing-invoice-run", "every_seconds": 9000}, {"name": "billing-tax", "every_seconds": 3600}]
    team.api.post("/schedules/bulk", json={"schedules": many}).raise_for_status()
    tab.visit("schedules", "Schedules")
    expect(tab.main).to_contain_text("1\u201325 of 62")

    tab.link("Next").click()
    expect(tab.main).to_contain_text("26\u201350 of 62")
    expect(tab.rows.first).to_be_in_viewport()

    box = tab.field("Filter by name")
    box.press_sequentially("billing")
    expect(tab.main).to_contain_text("2 schedules")
    tab.field("Sort").select_option("next_run")
    expect(tab.rows).to_contain_text(["billing-tax", "EU-Billing"])
    box.press("End")
    box.press_sequentially("-invoice")
    expect(tab.rows).to_contain_text(["EU-Billing-invoice-run"])
    expect(tab.rows).to_have_count(1)
    expect(box).to_be_focused()
    assert "q=billing-invoice" in tab.page.url

    first = team.api.get("/schedules", params={"q": "SYNC 0", "sort": "name", "limit": 2})
    team.api.delete("/schedules/sync-000").raise_for_status()
    rest = team.api.get("/schedules", params={"q": "SYNC 0", "sort": "name", "cursor": first.headers["X-Next-Cursor"]})
    assert (first.headers["X-Total-Count"], rest.json()[0]["name"]) == ("60", "sync-002")
    assert re.findall(r"\S*illing\S*", command(site, team, "schedules", "-q", "billing", "--sort", "name")) == [
        "billing-tax",
        "EU-Billing-invoice-run",
    ]


def test_keys_are_filtered_sorted_and_counted_and_every_waiter_is_reached(tab, team, site):
    jobs = [{"type": "sync", "key": f"account-{n:02}"} for n in range(30)] + [{"type": "late", "key": "zone/a"}] * 131
    last = team.api.post("/jobs/bulk", json={"jobs": jobs}).json()["succeeded"][-1]["job_id"]
    tab.visit("keys?sort=most_waiting", "Keys")
    expect(tab.main).to_contain_text("31 keys")
    expect(tab.rows.first).to_contain_text("and 127 more")

    tab.field("Filter by key").press_sequentially("T-2")
    expect(tab.main).to_contain_text("10 keys")
    tab.field("Filter by key").fill("zone")
    tab.link("and 127 more").click()
    expect(tab.card("Waiting")).to_contain_text("1\u201325 of 130")
    tab.visit("keys/zone%2Fa?offset=100")
    expect(tab.card("Waiting")).to_contain_text("101\u2013125 of 130")
    tab.link("Next").click()
    expect(tab.rows.last).to_contain_text(last)

    assert last in command(site, team, "keys", "zone/a", "--offset", "129")
    assert "account" not in command(site, team, "keys", "-q", "zone", "--sort", "longest_held")


def test_jobs_that_await_a_retry_are_listed_together(tab, team, site):
    def submit(type, **fields):
        return team.api.post("/jobs", json={"type": type, **fields}).json()["id"]

    def ids(status):
        return {job["id"] for job in team.api.get("/jobs", params={"status": status}).json()}

    later = submit("later", scheduled_at="2099-01-01T00:00:00Z")
    flaky = submit("flaky", backoff={"kind": "fixed", "delay_seconds": 3600})
    fail(team, claim(team), "\x1b[31mno route\x1b[0m to host")
    dead = submit("broken", max_retries=0)
    fail(team, claim(team), "it broke")
    submit("fresh")
    assert (ids("retrying"), ids("failed"), ids("failed,deadletter")) == ({flaky}, set(), {dead})
    assert ids("retrying,scheduled") == {later, flaky}
    assert team.api.post("/jobs/cancel", json={"status": "failed"}).json()["cancelled_count"] == 0
    assert re.search(f"{flaky} .* no route to host", command(site, team, "jobs", "--status", "retrying"))

    tab.visit("jobs", "Jobs")
    tab.link("Retrying").click()
    expect(tab.rows).to_contain_text(["Retryingno route to host"])
    expect(tab.rows).to_have_count(1)
    tab.button("Cancel all").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("Cancel 1 retrying job")
    tab.answer("Cancel the jobs")
    expect(tab.main).to_contain_text("No job awaits a retry")
    assert ids("cancelled") == {flaky}

    tab.visit("jobs?status=cancelled")
    expect(tab.rows.locator("[data-label=Took]")).to_have_text("\u2013")
    tab.link("flaky").click()
    expect(tab.card("Explanation")).to_contain_text("The job was cancelled with the API key")


def test_a_rows_action_keeps_the_focus_and_claims_no_success_for_nothing(tab, team):
    for type in ("first", "second"):
        team.api.post("/jobs", json={"type": type, "max_retries": 0}).raise_for_status()
        fail(team, job := claim(team), "it broke")
    wait_for(lambda: len(team.api.get("/jobs/dlq").json()) == 2)
    tab.visit("dead-letters", "Dead letters")

    tab.button(f"Retry {job['id']}").press("Enter")

    expect(tab.rows).to_have_count(1)
    expect(tab.rows).to_be_focused()

    tab.rows.get_by_role("button", name="Purge").press("Enter")
    team.api.post("/jobs/retry", json={"job_type": "first"}).raise_for_status()
    tab.answer("Purge")
    tab.expect_toast("Nothing was done: 1 had been retried or purged meanwhile")


def test_overview_claims_nothing_false_of_failures_names_or_a_broken_reply(tab, team):
    team.api.post("/jobs", json={"type": "broken", "max_retries": 0}).raise_for_status()
    fail(team, claim(team), "it broke")
    team.api.put("/queues/a`b`/config", json={}).raise_for_status()
    team.api.post("/queues/a`b`/pause", json={}).raise_for_status()
    wait_for(lambda: team.api.get("/overview").json()["totals"]["failed"])
    tab.visit("", "Overview")
    expect(tab.card("Failures")).to_contain_text("Failed attempts1")
    expect(tab.main).not_to_contain_text(re.compile("Nothing failed|No job ran"))
    expect(tab.card("Needs attention").locator("code", has_text="resume")).to_contain_text("resume 'a`b`'")

    tab.page.route("**/attention", lambda route: route.fulfill(content_type="application/json", body="{"))
    expect(tab.card("Needs attention")).to_contain_text("state is unknown")
