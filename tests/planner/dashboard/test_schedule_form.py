"""The schedule form, when the schedule changes while it is open."""

import pytest
from playwright.sync_api import expect

from tests.harness import wait_for

CALENDAR = {"dates": ["2031-03-03", "2031-03-04"]}
BACKOFF = {"kind": "fixed", "delay_seconds": 5}
SCHEDULE = {"name": "close", "cron_expression": "0 9 1 * *", "type": "noop", "calendar": CALENDAR, "backoff": BACKOFF}
ONE_MORE_DATE = {"dates": [*CALENDAR["dates"], "2031-12-29"]}


@pytest.fixture
def form(tab, team):
    id = team.api.post("/schedules", json=SCHEDULE).raise_for_status().json()["id"]
    tab.visit(f"schedules/{id}", "close")
    tab.link("Edit").click()
    tab.page.get_by_text("Retries and limits").click()
    return tab


def edit(team, **fields):
    team.api.put("/schedules/close", json=fields).raise_for_status()


def save(tab, team):
    tab.button("Save changes").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("close")
    return team.api.get("/schedules/close").json()


def test_what_was_changed_elsewhere_is_kept_beside_what_was_typed(form, team):
    edit(team, calendar=ONE_MORE_DATE, backoff=BACKOFF | {"delay_seconds": 7}, max_retries=9)
    form.field("Holidays").fill("JP")
    form.field("Longest delay, seconds").fill("99")

    saved = save(form, team)

    assert (saved["calendar"]["dates"], saved["calendar"]["holidays"]) == (ONE_MORE_DATE["dates"], "JP")
    assert (saved["backoff"], saved["max_retries"]) == (BACKOFF | {"delay_seconds": 7, "max_delay_seconds": 99}, 9)


def test_a_refresh_of_the_page_loses_neither_side(form, team):
    form.field("Description").fill("typed")
    edit(team, calendar=ONE_MORE_DATE, max_retries=9)
    form.page.evaluate("import('./dashboard/static/js/live.js').then((live) => live.refresh())")

    saved = save(form, team)

    assert (saved["calendar"]["dates"], saved["max_retries"]) == (ONE_MORE_DATE["dates"], 9)
    assert saved["description"] == "typed"


@pytest.mark.parametrize(
    ("label", "typed", "elsewhere", "shown"),
    [
        ("Other closed dates", "2031-05-05", {"calendar": ONE_MORE_DATE}, "2031-12-29"),
        ("Payload template", '{"a": 1}', {"payload_template": {"b": "theirs"}}, "theirs"),
    ],
)
def test_a_field_changed_on_both_sides_is_refused_once_and_the_typing_stays(form, team, label, typed, elsewhere, shown):
    form.field(label).fill(typed)
    edit(team, **elsewhere)
    theirs = team.api.get("/schedules/close").json()

    form.button("Save changes").click()

    expect(form.main.get_by_role("alert")).to_contain_text(f"{label} is now")
    expect(form.main.get_by_role("alert")).to_contain_text(shown)
    expect(form.field(label)).to_have_value(typed)
    assert team.api.get("/schedules/close").json() == theirs
    assert save(form, team) != theirs


def test_a_change_in_the_instant_of_saving_is_not_overwritten(form, team):
    def slip_in(route):
        if route.request.method == "PUT":
            edit(team, calendar=ONE_MORE_DATE)
        route.continue_()

    form.expected_failures.append("409")
    form.page.route("**/api/v1/schedules/*", slip_in)
    form.field("Holidays").fill("JP")
    form.button("Save changes").click()
    expect(form.main.get_by_role("alert")).to_contain_text("has been changed")

    assert save(form, team)["calendar"]["dates"] == ONE_MORE_DATE["dates"]


def test_a_run_that_a_save_drops_is_shown(form, team):
    edit(team, cron_expression="* * * * * *", calendar=None, overlap="ordered")
    wait_for(lambda: team.api.get("/schedules/close/history").json())
    form.page.reload()
    form.field("Timing").fill("0 9 1 1 *")
    form.field("Payload template").fill("1")

    save(form, team)

    form.expect_toast("will not run")
