"""The notices of an unfinished upgrade and of lost data."""

import json

from playwright.sync_api import expect

from tests.harness.cluster import ADMIN_KEY
from tests.planner.dashboard.tab import MARKUP


def test_the_pages_name_old_services_and_show_lost_data(new_cluster, own_redis, open_tab, tmp_path):
    cluster = new_cluster(redis_url=own_redis.url, shards=1, partitions=1)
    prefix = f"{cluster.namespace}:{{0}}:"
    own_redis.command("HSET", f"{prefix}table:format", "format", '{"version":1,"shards":1}')
    own_redis.command("ZADD", f"{prefix}members:dispatcher", 2**50, MARKUP)
    old = {"hostname": "old-host", "clock_skew_ms": 0, "seen_ms": own_redis.command("TIME")[0] * 1000}
    own_redis.command("HSET", f"{prefix}member-info:dispatcher", MARKUP, json.dumps(old))
    cluster.start(cluster.planner())
    tab = open_tab(ADMIN_KEY, cluster.url)

    tab.visit("cluster", "Cluster")
    expect(tab.main).to_contain_text("format 1.")
    expect(tab.main).to_contain_text(f"waits for these services to be upgraded or stopped: dispatcher {MARKUP}.")
    expect(tab.main).not_to_contain_text("Redis has lost")

    cluster.submit("noop")
    own_redis.command("DEL", f"{prefix}header")
    expect(tab.main).to_contain_text("Redis has lost acknowledged writes on 1 shard")
    tab.page.screenshot(path=tmp_path / "cluster.png")
    tab.visit("", "Overview")
    expect(tab.main).to_contain_text("tickwheel doctor --clear-data-loss")
    tab.page.screenshot(path=tmp_path / "overview.png")
    tab.page.goto("about:blank")
