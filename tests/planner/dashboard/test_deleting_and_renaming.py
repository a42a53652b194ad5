from playwright.sync_api import expect


def test_a_schedule_is_renamed_in_its_form_and_deleted_with_its_queue(tab, team):
    schedule = {"name": "close", "cron_expression": "0 9 1 * *", "queue_name": "reports"}
    id = team.api.post("/schedules", json=schedule).raise_for_status().json()["id"]
    tab.visit(f"schedules/{id}", "close")
    tab.link("Edit").click()
    tab.field("Name").fill("month-end")
    tab.button("Save changes").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("month-end")

    tab.visit("queues", "Queues")
    tab.expected_failures.append("409")
    tab.button("Delete reports").click()
    tab.answer("Delete")
    tab.expect_toast("has 1 schedule")
    tab.button("Delete reports").click()
    tab.field("If it has unfinished jobs or schedules").select_option("true")
    tab.answer("Delete")

    expect(tab.main).to_contain_text("No queues yet")
    assert team.api.get("/schedules").json() == []
