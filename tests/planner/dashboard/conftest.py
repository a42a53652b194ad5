"""A browser, and a cluster whose tenant `default` has something on every page. Other tenants start empty."""

import json
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import PATIENCE, Cluster
from tests.harness.cluster import ADMIN_KEY
from tests.planner.dashboard.browser import launch
from tests.planner.dashboard.tab import MARKUP, Tab

expect.set_options(timeout=PATIENCE * 1000)


# Playwright keeps an event loop running in this thread, so it must be gone before any async test elsewhere starts.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright, launch(playwright) as running:
        yield running


@pytest.fixture(scope="package")
def site(redis_server, kafka, tmp_path_factory):
    """Its executor serves only `default`, so the jobs of other tenants stay as a test leaves them."""
    directory = tmp_path_factory.mktemp("dashboard")
    config = directory / "config.yaml"
    config.write_text(json.dumps({"handlers": {MARKUP: {"shell": f"echo '{MARKUP}'; exit 3"}}}))
    with Cluster(redis_server.url, kafka.bootstrap, directory) as running:
        executor = running.executor("--config", config, app="tests.planner.dashboard.app:app")
        running.start(running.planner(), running.dispatcher(), executor)
        yield running


@pytest.fixture(scope="package")
def filled(site):
    """The ids of jobs in each state."""
    shared = {"type": "noop", "cron_expression": "0 9 * * *", "key": "warehouse", "overlap": "wait"}
    schedules = [
        {"name": "nightly", **shared, "type": "sleep", "payload_template": 0.05, "sla_seconds": 600},
        {"name": MARKUP, **shared, "description": MARKUP, "payload_template": {MARKUP: MARKUP}},
    ]
    first, second = (site.api.post("/schedules", json=each).raise_for_status().json()["id"] for each in schedules)
    jobs = SimpleNamespace(
        triggered=site.api.post(f"/schedules/{first}/trigger").json()["job_id"],
        triggered_too=site.api.post(f"/schedules/{second}/trigger").json()["job_id"],
        retried=site.submit("fail", {"times": 1, "big": 2**63 - 1}, backoff={"kind": "fixed", "delay_seconds": 0}),
        dead=site.submit(MARKUP, {MARKUP: MARKUP}, max_retries=0),
    )
    for id in vars(jobs).values():
        site.wait(id)
    jobs.holding = site.submit("hold", "never", key=MARKUP)
    site.wait(jobs.holding, "processing")
    jobs.waiting = site.submit("noop", key=MARKUP)
    jobs.markup_schedule = second
    members = [{"name": MARKUP, "type": "noop"}, {"name": "last", "type": "noop", "depends_on": [MARKUP]}]
    members[0]["scheduled_at"] = "2099-01-01T00:00:00Z"
    workflow = {"name": MARKUP, "description": MARKUP, "jobs": members}
    jobs.workflow = site.api.post("/workflows", json=workflow).raise_for_status().json()["workflow_id"]
    return jobs


@pytest.fixture
def open_tab(browser, site):
    """Opens tabs, signed in if given a key. Afterwards, none may have logged an error or left the planner."""
    tabs = []

    def open(key=None, url=site.url, **options):
        tabs.append(tab := Tab(browser, url, **options))
        if key:
            tab.sign_in(key)
        return tab

    yield open
    for tab in tabs:
        tab.context.close()
    assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture
def admin(open_tab, filled):
    return open_tab(ADMIN_KEY)


@pytest.fixture
def team(site):
    """A fresh tenant: its name, a write key, and an HTTP client with that key."""
    name, key = site.new_tenant()
    with site.http(key) as api:
        yield SimpleNamespace(name=name, key=key, api=api)


@pytest.fixture
def tab(open_tab, team):
    return open_tab(team.key)
