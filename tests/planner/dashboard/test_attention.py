"""The pages of a cluster that is unwell: two planners on a Redis Cluster, each of whose parts is stopped in turn."""

import asyncio
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.cli.conftest import Terminal
from tests.harness import Cluster, wait_for
from tests.harness.bench import Bench
from tests.harness.cluster import ADMIN_KEY
from tests.harness.steady import STEADY_REDIS_CLUSTER
from tests.planner.dashboard.tab import MARKUP
from tickwheel.internal.store import Store
from tickwheel.internal.store.events.backlog_samples import sample_backlog
from tickwheel_cli.local import RedisCluster


@pytest.fixture(scope="module")
def spread(kafka, tmp_path_factory):
    directory = tmp_path_factory.mktemp("spread")
    with (
        RedisCluster(directory / "redis", replicas=0, options=STEADY_REDIS_CLUSTER) as redis,
        Cluster(redis.url, kafka.bootstrap, directory) as cluster,
    ):
        cluster.start(cluster.planner(), cluster.planner(), cluster.dispatcher(), cluster.executor("--tenant", "*"))
        cluster.redis = redis
        yield cluster


@contextmanager
def frozen(child):
    child.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        child.signal(signal.SIGCONT)


def in_the_past(cluster, seconds, act):
    """Act on the cluster's store as if it were that much earlier."""

    def clock():
        return clock.ms

    async def run():
        clock.ms, store = round((time.time() - seconds) * 1000), Store(cluster.settings, clock)
        try:
            await store.open()
            return await act(Bench(store, clock))
        finally:
            await store.close()

    with ThreadPoolExecutor(1) as pool:  # Playwright has this thread's event loop
        return pool.submit(asyncio.run, run()).result()


def tile(tab, label):
    return tab.page.locator(".tile", has_text=label)


def test_main_pages_work_through_either_planner_and_the_backlog_opens_with_its_history(spread, open_tab, tmp_path):
    spread.api.post("/schedules", json={"name": "nightly", "type": "noop", "cron_expression": "0 3 * * *"})
    spread.wait(id := spread.submit("echo"), "completed")
    for seconds in (300, 310):
        in_the_past(spread, seconds, lambda bench: sample_backlog(bench.store.shards, bench.shards))
    first = open_tab(ADMIN_KEY, spread.url)
    second = open_tab(url=spread.named("planner")[1].url, beside=first)

    first.visit("", "Overview")
    expect(first.card("Backlog").locator("path.line").first).to_have_attribute("d", re.compile(r"^M6\d.*L6\d"))
    expect(first.main).to_contain_text("Nothing needs attention")
    expect(first.link("All is well")).to_be_visible()
    first.page.screenshot(path=tmp_path / "well.png")
    for path, text in {"schedules": "nightly", "jobs": id, f"jobs/{id}": "Completed", "queues": "Served"}.items():
        second.visit(path)
        expect(second.main).to_contain_text(text)
    second.visit("cluster", "Cluster")
    expect(tile(second, "Planners")).to_contain_text("2")
    expect(tile(second, "Shards owned")).to_contain_text("4 of 4")
    assert Terminal(spread.url, ADMIN_KEY)("status", "--check") == "Nothing needs attention.\n"
    # The planners take samples of their own.
    wait_for(lambda: any(step["pending"] is not None for step in spread.api.get("/overview").json()["series"][-3:]))


def test_a_frozen_dispatcher_is_named_to_a_tenant_and_overdue_jobs_are_due(spread, open_tab, tmp_path):
    tenant, key = spread.new_tenant()
    tab, cli = open_tab(key, spread.url), Terminal(spread.url, key)
    tab.visit("new-schedule", "New schedule")
    with frozen(spread.named("dispatcher")[0]):
        in_the_past(spread, 80, lambda bench: bench.submit_many([{"type": "noop"}] * 3, tenant))
        tab.page.get_by_role("link", name="No dispatcher is at work").click()
        expect(tab.card("Needs attention")).to_contain_text("3 jobs overdue on the queue 'default'")
        expect(tile(tab, "Pending")).to_contain_text("Pending3Oldest 1 min")
        expect(tile(tab, "Scheduled")).to_contain_text("Scheduled0")
        expect(tab.card("Failures")).to_contain_text("Not known until")
        tab.page.screenshot(path=tmp_path / "frozen-dispatcher.png")
        assert cli("status", "--check", exits=1).startswith("SERIOUS  No dispatcher is at work")
        assert "3 pending" in cli("status")

        tab.link("See the jobs").click()
        expect(tab.rows).to_contain_text(["Pendingoverdue, and waiting for a dispatcher"] * 3)
        tab.visit("queues", "Queues")
        expect(tab.rows).to_contain_text("No dispatcher")
    expect(tab.rows).to_contain_text("Served")


def test_jobs_of_an_unknown_type_or_behind_a_key_show_their_age(spread, open_tab, tmp_path):
    (tenant, key), planner = spread.new_tenant(), spread.named("planner")[0]
    tab = open_tab(key, spread.url)
    in_the_past(spread, 420, lambda bench: bench.submit_many([{"type": MARKUP}] * 4, tenant))
    tab.visit("queues", "Queues")
    expect(tab.rows).to_contain_text(re.compile("Unknown type.*7 min"))
    tab.page.screenshot(path=tmp_path / "queues.png")
    with spread.http(key) as api:
        assert api.get("/queues/default/stats").json()["max_job_age_seconds"] >= 420
        assert planner.metric("tickwheel_oldest_pending_age_seconds", tenant=tenant) >= 420

        held = [{"type": "hold", "payload": "free", "key": "account"}] * 5
        in_the_past(spread, 600, lambda bench: bench.submit_many(held, tenant))
        tab.page.set_viewport_size({"width": 360, "height": 740})
        tab.visit("", "Overview")
        expect(tab.card("Needs attention")).to_contain_text(re.compile(r"waited 10 min.* for the key 'account'"))
        expect(tab.card("Needs attention")).to_contain_text(MARKUP)
        tab.page.screenshot(path=tmp_path / "phone.png")
        assert api.get("/queues/default/stats").json()["max_job_age_seconds"] >= 600
    (spread.directory / "free").touch()


def test_the_list_answers_while_the_primary_of_the_sign_ins_hangs(spread, open_tab, tmp_path):
    tab = open_tab(spread.new_tenant()[1], spread.url)
    tab.expected_failures = ["503"]
    tab.visit("", "Overview")
    expect(tab.main).to_contain_text("Nothing needs attention")
    hung = spread.redis.servers[2]
    assert hung.command("KEYS", f"{spread.namespace}:{{0}}:*sign-in:*")
    with frozen(hung.child):
        expect(tab.card("Needs attention")).to_contain_text(re.compile("of 4 Redis shards cannot be reached"))
        expect(tab.page.get_by_role("alert")).to_contain_text("Trying again")
        tab.page.screenshot(path=tmp_path / "hung-primary.png")
        assert "Redis shards cannot be reached" in Terminal(spread.url, ADMIN_KEY)("status", exits=1)
    expect(tab.main).to_contain_text("Nothing needs attention")


def test_a_killed_executor_is_shown_as_lost_with_its_jobs(spread, open_tab, tmp_path):
    spread.wait(id := spread.submit("hold", "never"), "processing")
    tab = open_tab(ADMIN_KEY, spread.url)
    tab.visit("", "Overview")
    spread.named("executor")[0].kill()
    expect(tab.card("Needs attention")).to_contain_text("That interrupted 1 job")
    expect(tab.card("Needs attention")).to_contain_text("Nothing serves the queue 'default'")
    tab.visit("cluster", "Cluster")
    expect(tab.card("Lost services").get_by_role("link", name="hold")).to_have_attribute("href", f"#/jobs/{id}")
    tab.page.screenshot(path=tmp_path / "lost-executor.png", full_page=True)
