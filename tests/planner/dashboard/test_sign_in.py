"""Signing in and out, in the browser."""

from playwright.sync_api import expect

from tests.harness.cluster import ADMIN_KEY


def test_key_signs_in_to_the_page_that_was_asked_for_and_sign_out_ends_it(open_tab, team):
    tab = open_tab()
    tab.expected_failures = ["401"]
    tab.visit("queues", "Sign in")
    tab.field("API key").fill("wrong “key”")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_role("alert")).to_contain_text("The API key is unknown")

    tab.field("API key").fill(team.key)
    tab.page.keyboard.press("Enter")
    expect(tab.main).to_contain_text("No queues yet")
    assert tab.page.evaluate("document.cookie") == ""
    assert team.key not in str(tab.context.storage_state())

    tab.button("Sign out").click()
    expect(tab.field("API key")).to_be_focused()
    assert tab.context.cookies() == []


def test_link_signs_in_once_and_leaves_the_address_bar(open_tab, site):
    link = site.url + site.api.post(f"{site.url}/dashboard/links").json()["path"]
    first, second, requested = open_tab(), open_tab(), []
    first.page.on("request", lambda request: requested.append(request.url))
    first.page.goto(link)
    expect(first.page.get_by_role("heading", level=1)).to_have_text("Overview")
    assert first.page.url == f"{site.url}/#/"
    assert not any(link.rpartition("/")[2] in url for url in requested)

    second.expected_failures = ["401"]
    second.page.goto(link)
    expect(second.page.get_by_role("alert")).to_contain_text("has been used or has expired")


def test_revoking_the_key_signs_its_viewer_out(tab, site, team):
    tab.expected_failures = ["401"]
    tab.visit("keys", "Keys")
    [key] = site.api.get(f"/tenants/{team.name}/api-keys").json()
    site.api.delete(f"/tenants/{team.name}/api-keys/{key['id']}").raise_for_status()
    expect(tab.page.get_by_role("alert")).to_contain_text("Your sign-in has ended")


def test_absent_planner_is_reported_over_the_last_data_until_it_returns(open_tab, new_cluster):
    cluster = new_cluster()
    [planner] = cluster.start(cluster.planner())
    cluster.submit("before", scheduled_at="2098-01-01T00:00:00Z")
    tab = open_tab(ADMIN_KEY, cluster.url)
    tab.expected_failures = ["net::ERR_", "503"]
    tab.visit("jobs?status=scheduled", "Jobs")

    planner.kill()
    expect(tab.page.get_by_role("alert")).to_contain_text(
        "The planner cannot be reached. Trying again. This page shows"
    )
    expect(tab.rows).to_contain_text(["before"])

    cluster.start(planner)
    cluster.submit("after", scheduled_at="2099-01-01T00:00:00Z")
    expect(tab.rows).to_contain_text(["after", "before"])
    expect(tab.page.get_by_role("alert")).to_have_count(0)
