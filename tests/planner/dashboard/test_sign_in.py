"""Signing in and out, in the browser."""

import socket

from playwright.sync_api import expect

from tests.cli.conftest import Terminal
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
    expect(tab.page.get_by_role("link", name="state is unknown")).to_be_visible()

    cluster.start(planner)
    cluster.submit("after", scheduled_at="2099-01-01T00:00:00Z")
    expect(tab.rows).to_contain_text(["after", "before"])
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_silent_kafka_is_named_and_a_reload_or_a_link_waits_for_redis(open_tab, new_cluster, own_redis, tmp_path):
    # To a client, a frozen broker is a port that accepts and never answers.
    with socket.create_server(("127.0.0.1", 0)) as kafka:
        cluster = new_cluster(own_redis.url, f"127.0.0.1:{kafka.getsockname()[1]}")
        cluster.start(cluster.planner())
        reloaded, linked = open_tab(ADMIN_KEY, cluster.url), open_tab(url=cluster.url)
        reloaded.expected_failures = linked.expected_failures = ["503"]
        reloaded.visit("cluster", "Cluster")
        expect(reloaded.card("Needs attention")).to_contain_text("Kafka is unavailable")
        assert "SERIOUS  Kafka is unavailable" in Terminal(cluster.url, ADMIN_KEY)("status")

        link = cluster.url + cluster.api.post(f"{cluster.url}/dashboard/links").json()["path"]
        own_redis.stop()
        reloaded.page.reload()
        linked.page.goto(link)
        for tab in (reloaded, linked):
            expect(tab.page.get_by_role("alert")).to_contain_text("is unavailable")
            expect(tab.field("API key")).to_have_count(0)
        linked.page.screenshot(path=tmp_path / "waiting.png")

        own_redis.start()
        expect(reloaded.page.get_by_role("heading", level=1)).to_have_text("Cluster")
        expect(linked.page.get_by_role("heading", level=1)).to_have_text("Overview")


def test_a_tab_follows_a_sign_in_in_another_and_never_mixes_tenants(tab, open_tab, site, team):
    (other, other_key), account = site.new_tenant(), tab.page.locator(".account")
    with site.http(other_key) as api:
        api.put("/queues/theirs/config", json={}).raise_for_status()
        link = site.url + api.post(f"{site.url}/dashboard/links").json()["path"]
    second = open_tab(beside=tab)
    tab.expected_failures = second.expected_failures = ["401", "403"]
    tab.visit("queues", "Queues")
    expect(account).to_contain_text(team.name)

    second.page.goto(link)
    expect(tab.rows).to_contain_text("theirs")
    assert other in account.inner_text()

    # No tab announces this sign-in, so the planner's refusal must.
    tab.sign_in(team.key)
    expect(tab.main).to_contain_text("No queues yet")
    assert team.name in account.inner_text()
    tab.button("Sign out").click()
    expect(tab.field("API key")).to_be_visible()
    expect(second.field("API key")).to_be_visible()
    assert tab.context.cookies() == []


def test_a_draft_outlasts_the_sign_in_for_the_same_tenant_only(tab, site, team):
    def sign_in_again(key):
        tab.context.clear_cookies()
        expect(tab.page.get_by_role("alert").filter(has_text="Your sign-in has ended")).to_be_visible()
        tab.field("API key").fill(key)
        tab.page.keyboard.press("Enter")

    tab.expected_failures = ["401"]
    team.api.put("/queues/mail/config", json={}).raise_for_status()
    tab.visit("queues", "Queues")
    tab.button("Pause mail").click()
    tab.field("Reason (optional)").fill("moving house")
    sign_in_again(team.key)
    tab.answer("Pause")
    expect(tab.rows).to_contain_text("Pausedmoving house")

    tab.visit("new-schedule", "New schedule")
    tab.field("Name").fill("half written")
    sign_in_again(team.key)
    expect(tab.field("Name")).to_have_value("half written")
    sign_in_again(site.new_tenant()[1])
    expect(tab.field("Name")).to_have_value("")
