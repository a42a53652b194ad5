"""An action does what the page shows, and does it once."""

import pytest
from playwright.sync_api import expect

from tests.harness.waiting import wait_for
from tests.planner.dashboard.test_actions import dead_letter

YEARLY = {"name": "yearly", "cron_expression": "0 0 1 1 *", "overlap": "allow"}


def changes_sent(tab):
    sent = []
    tab.page.on("request", lambda request: request.method != "GET" and sent.append(request.url.rpartition("/")[2]))
    return sent


def middle(button):
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def stop_clock(tab):
    """Call before the first visit. The gap between two clicks is then the same on a slow machine."""
    tab.page.clock.install(time=0)
    tab.page.clock.pause_at(60)


def click_twice(tab, button, in_between, is_slow=True):
    """The second click comes once the page has changed under the pointer. The system counts a slow one apart."""
    spot = middle(button)
    tab.page.mouse.click(*spot)
    in_between()
    tab.page.clock.run_for(900 if is_slow else 100)
    tab.page.mouse.down(click_count=1 if is_slow else 2)
    tab.page.mouse.up(click_count=1 if is_slow else 2)
    tab.page.evaluate("fetch('health/ready').then(() => {})")  # whatever the click sent has been seen by now


def dead_ids(team):
    return {job["id"] for job in team.api.get("/jobs/dlq").json()}


@pytest.mark.parametrize("verb", ["Purge", "Retry"])
def test_all_means_those_that_the_dialog_counted(tab, team, verb):
    mails, other = [dead_letter(team.api, "mail") for _ in "123"], dead_letter(team.api, "report")
    tab.visit("dead-letters", "Dead letters")
    expect(tab.rows).to_have_count(4)
    tab.field("Type").press_sequentially("mail")
    tab.button(f"{verb} all").click()
    dialog = tab.page.get_by_role("dialog")
    expect(dialog.get_by_role("heading")).to_have_text(f"{verb} 3 dead letters of type mail?")
    expect(tab.rows).to_have_count(3)

    late = dead_letter(team.api, "mail")
    team.api.post(f"/jobs/{mails[0]}/retry").raise_for_status()
    [again] = team.api.post("/jobs/claim", json={"queue_name": "default", "worker_id": "w", "wait_seconds": 30}).json()[
        "jobs"
    ]
    team.api.post(f"/jobs/{mails[0]}/fail", json={"error": "again", "lease_id": again["lease_id"]}).raise_for_status()
    tab.answer(verb)

    tab.expect_toast("1 had been retried or purged meanwhile")
    assert dead_ids(team) == {other, late, mails[0]}


@pytest.mark.parametrize("is_slow", [False, True])
def test_two_clicks_on_a_rows_retry_rerun_one_job(tab, team, is_slow):
    older, newer = dead_letter(team.api, "a"), dead_letter(team.api, "a")
    stop_clock(tab)
    tab.visit("dead-letters", "Dead letters")
    sent = changes_sent(tab)
    click_twice(tab, tab.button(f"Retry {newer}"), lambda: expect(tab.rows).to_have_count(1), is_slow)
    assert (sent, dead_ids(team)) == (["retry"], {older})

    tab.page.clock.run_for(2000)
    tab.button(f"Retry {older}").click()
    expect(tab.main).to_contain_text("No dead letters")


@pytest.mark.parametrize(("verb", "outcome"), [("Trigger", "Recent runs: 1"), ("Pause", "Resume yearly")])
def test_two_clicks_on_a_schedules_button_act_once(tab, team, verb, outcome):
    team.api.post("/schedules", json=YEARLY).raise_for_status()
    stop_clock(tab)
    tab.visit("schedules", "Schedules")
    sent = changes_sent(tab)
    click_twice(tab, tab.button(f"{verb} yearly"), expect(tab.page.get_by_label(outcome)).to_be_visible)
    assert sent == [verb.lower()]


def test_enter_pressed_twice_acts_once(tab, team):
    team.api.post("/schedules", json=YEARLY).raise_for_status()
    stop_clock(tab)
    tab.visit("schedules", "Schedules")
    sent = changes_sent(tab)
    tab.button("Pause yearly").press("Enter")
    tab.button("Resume yearly").press("Enter")
    tab.page.evaluate("fetch('health/ready').then(() => {})")
    assert sent == ["pause"]


def test_the_second_click_opens_no_dialog_for_the_opposite_action(tab, team):
    id = dead_letter(team.api, "a")
    team.api.post("/queues/default/pause").raise_for_status()
    stop_clock(tab)
    for path, first, then in [(f"jobs/{id}", "Retry", "Cancel"), ("queues", "Resume default", "Pause default")]:
        tab.visit(path)
        click_twice(tab, tab.button(first), expect(tab.button(then)).to_be_visible)
        assert tab.page.get_by_role("dialog").count() == 0


def test_a_second_click_goes_neither_into_a_dialog_nor_through_it(tab, team):
    older, newer = dead_letter(team.api, "a"), dead_letter(team.api, "a")
    stop_clock(tab)
    tab.visit("dead-letters", "Dead letters")
    sent, confirm = changes_sent(tab), tab.page.get_by_role("dialog").get_by_role("button", name="Purge")

    def put_under_pointer(button, x, y):
        button.evaluate("(it) => Object.assign(it.style, {position: 'fixed', left: 0, top: 0, zIndex: 1})")
        at_x, at_y = middle(button)
        button.evaluate("(it, [x, y]) => (it.style.translate = `${x}px ${y}px`)", [x - at_x, y - at_y])

    spot = middle(opener := tab.button(f"Purge {newer}"))
    click_twice(tab, opener, lambda: put_under_pointer(confirm, *spot))
    assert sent == []

    def uncover_retry():
        expect(tab.rows).to_have_count(1)
        put_under_pointer(tab.button(f"Retry {older}"), *spot)

    tab.page.clock.run_for(2000)
    click_twice(tab, confirm, uncover_retry)
    assert (sent, dead_ids(team)) == (["purge"], {older})


def test_trigger_after_a_lost_reply_makes_no_second_run(tab, team):
    team.api.post("/schedules", json=YEARLY).raise_for_status()
    tab.expected_failures = ["ERR_FAILED"]
    tab.visit("schedules", "Schedules")
    tab.page.route("**/trigger", lambda route: (route.fetch(), route.abort()), times=1)
    tab.button("Trigger yearly").click()
    tab.expect_toast("cannot be reached")
    tab.page.reload()
    tab.button("Trigger yearly").click()
    tab.expect_toast("Triggered yearly")
    assert len(team.api.get("/schedules/yearly/history").json()) == 1

    tab.button("Trigger yearly").click()
    wait_for(lambda: len(team.api.get("/schedules/yearly/history").json()) == 2)


def test_a_timeline_longer_than_one_reply_is_shown_to_its_end(tab, team):
    id = team.api.post("/jobs", json={"max_retries": 0}).json()["id"]
    claim = {"queue_name": "default", "worker_id": "w", "wait_seconds": 30}
    while team.api.get(f"/jobs/{id}/history").headers["X-Has-More"] == "false":
        for _ in range(30):
            [job] = team.api.post("/jobs/claim", json=claim).json()["jobs"]
            team.api.post(f"/jobs/{id}/fail", json={"error": "no", "lease_id": job["lease_id"]}).raise_for_status()
            team.api.post(f"/jobs/{id}/retry").raise_for_status()
    tab.visit(f"jobs/{id}")
    expect(tab.card("Timeline").get_by_role("listitem").nth(500)).to_be_visible()


def test_the_filters_reach_every_queue_and_every_job(tab, team):
    for number in range(101):
        team.api.put(f"/queues/q{number:03}/config", json={}).raise_for_status()
    for type, count, year in [("rare", 1, 2098), ("common", 6500, 2099), ("common", 6500, 2099)]:
        jobs = [{"type": type, "queue_name": "q100", "scheduled_at": f"{year}-01-01T00:00:00Z"}] * count
        team.api.post("/jobs/bulk", json={"jobs": jobs}).raise_for_status()
    tab.visit("jobs?status=scheduled&job_type=rare", "Jobs")
    assert (tab.rows.count(), tab.field("Queue").get_by_role("option").count()) == (1, 102)
