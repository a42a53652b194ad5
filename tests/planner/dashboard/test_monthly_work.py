"""Short months, backfills, and schedules that an app declares."""

from playwright.sync_api import expect

MONTHLY = {"name": "bill", "cron_expression": "0 9 31 * *", "type": "noop", "owner": "billing"}


def test_the_form_warns_of_short_months_and_offers_the_remedy(tab, team):
    id = team.api.post("/schedules", json=MONTHLY).raise_for_status().json()["id"]
    tab.visit(f"schedules/{id}", "bill")
    expect(tab.card("Next runs")).to_contain_text("February, April, June, September and November")
    tab.link("Edit").click()
    expect(tab.card("Preview")).to_contain_text("set on_short_month to last")

    tab.field("On a short month").select_option("last")
    expect(tab.card("Preview")).to_contain_text("falls on its last day")
    expect(tab.card("Preview")).not_to_contain_text("skips a run")
    tab.button("Save changes").click()

    tab.expect_toast("undoes this edit")
    expect(tab.card("Details")).to_contain_text("Runs on its last day")
    tab.button("Delete").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("creates it again")


def test_a_backfill_from_before_the_schedule_warns_before_it_is_made(tab, team):
    id = team.api.post("/schedules", json=MONTHLY | {"on_short_month": "last"}).raise_for_status().json()["id"]
    tab.visit(f"schedules/{id}", "bill")
    tab.button("Backfill").click()
    caution = tab.page.get_by_text("The range begins before this schedule was created")
    expect(caution).to_be_hidden()
    tab.field("From").fill("2024-01-01T00:00")
    tab.field("To").fill("2024-03-01T00:00")
    expect(caution).to_be_visible()

    tab.answer("Backfill")
    tab.expect_toast("Made 2 runs of bill")
    tab.expect_toast("from before 'bill' existed")
    due = [run["scheduled_at"] for run in team.api.get("/schedules/bill/history").json()]
    assert due == ["2024-02-29T09:00:00Z", "2024-01-31T09:00:00Z"]
