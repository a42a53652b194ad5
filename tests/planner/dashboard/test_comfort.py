"""The keyboard, the themes, and a refresh that stays out of the way."""

from playwright.sync_api import expect


def tab_to(page, target):
    expect(target).to_be_visible()
    # Each part of a date field is a stop of its own.
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}")


def test_queue_is_paused_and_resumed_by_keyboard_alone(tab, team):
    team.api.post("/jobs", json={"queue_name": "mail"}).raise_for_status()
    page = tab.page
    page.clock.install()
    tab.visit("keys", "Keys")
    tab_to(page, tab.link("Queues"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Queues", level=1)).to_be_focused()
    expect(tab.link("Queues")).to_have_attribute("aria-current", "page")
    expect(tab.rows).to_contain_text("Unserved")

    tab_to(page, tab.button("Pause mail"))
    page.keyboard.press("Enter")
    expect(tab.field("Reason (optional)")).to_be_focused()
    page.keyboard.type("moving house\n")
    expect(tab.rows).to_contain_text("Pausedmoving house")
    assert team.api.get("/queues/mail").json()["paused"] is True

    expect(tab.button("Resume mail")).to_be_focused()
    page.clock.run_for(1200)  # any sooner, and it would count as the same key press
    page.keyboard.press("Space")
    expect(tab.button("Pause mail")).to_be_focused()
    assert team.api.get("/queues/mail").json()["paused"] is False


def test_refresh_keeps_focus_and_typing_and_holds_still_for_a_focused_row(tab, team):
    tab.visit("jobs", "Jobs")
    tab.field("Open by id").press_sequentially("half an i")
    team.api.post("/jobs", json={"type": "news"}).raise_for_status()
    expect(tab.rows).to_contain_text("news")
    expect(tab.field("Open by id")).to_be_focused()
    expect(tab.field("Open by id")).to_have_value("half an i")

    tab_to(tab.page, tab.link("news"))
    expect(tab.button("Live refresh")).to_have_text("Held")
    tab.button("Live refresh").click()
    expect(tab.button("Live refresh")).to_have_text("Paused")


def test_theme_follows_the_system_until_switched(open_tab, team):
    dark, light = "rgb(12, 14, 20)", "rgb(246, 247, 249)"
    tab = open_tab(team.key, color_scheme="dark")
    tab.visit("keys", "Keys")
    expect(tab.page.locator("body")).to_have_css("background-color", dark)
    tab.button("Switch theme").click()
    tab.page.reload()
    expect(tab.page.locator("body")).to_have_css("background-color", light)
