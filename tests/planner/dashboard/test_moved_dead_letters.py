"""A dead letter that has moved to Kafka, as each kind of user meets it."""

import json

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from tests.harness import ADMIN_KEY, wait_for
from tickwheel import Client, Conflict
from tickwheel_cli.main import tickwheel


def test_it_is_counted_shown_and_retried_by_its_id(new_cluster, open_tab):
    cluster = new_cluster(max_dead_letters=1)
    planner, dispatcher, _ = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor())
    ids = [cluster.wait(cluster.submit("fail", {"times": 1}, max_retries=0))["id"] for _ in range(5)]
    by_page, by_command, by_client, purged, _ = ids
    wait_for(lambda: cluster.stats()["moved_dead_letters"] == 4)

    listed = cluster.api.get("/jobs/dlq")
    assert ([job["id"] for job in listed.json()], listed.headers["X-Moved-Dead-Letters"]) == (ids[4:], "4")
    assert dispatcher.metric("tickwheel_moved_dead_letters", tenant="default") == 4
    assert [job["moved"] for job in cluster.api.get(f"/jobs/status?ids={','.join(ids[3:])}").json()] == [True, False]
    with cluster.http(cluster.new_tenant()[1]) as stranger:
        assert stranger.get(f"/jobs/{purged}").status_code == stranger.post(f"/jobs/{purged}/retry").status_code == 404

    tab = open_tab(ADMIN_KEY, planner.url)
    tab.visit("dead-letters", "Dead letters")
    expect(tab.main).to_contain_text("4 older dead letters moved to Kafka")
    tab.visit(f"jobs/{by_page}", "fail")
    expect(tab.main).to_contain_text("It has moved from Redis to Kafka")
    expect(tab.card("Attempts")).to_contain_text("Traceback")
    tab.button("Retry").click()
    expect(tab.card("Result")).to_be_visible()

    def run(*arguments):
        result = CliRunner(env=cluster.env).invoke(tickwheel, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    assert "3 older dead letters in Kafka" in run("dlq").stderr
    assert json.loads(run("dlq", "get", by_command, "--json").stdout)["payload"] == {"times": 1}
    assert f"tickwheel dlq retry {by_command}" in run("explain", by_command).stdout
    run("dlq", "retry", by_command)
    run("dlq", "purge", purged)

    with Client(planner.url, ADMIN_KEY) as client:
        with pytest.raises(Conflict, match="deadletter"):
            client.cancel(by_client)
        assert client.retry_dead_letters([by_client], type="other").retried_count == 0
        client.retry(by_client)
        with pytest.raises(Conflict, match="only a dead letter"):
            client.retry(by_client)
    assert [(job["status"], job["attempt"]) for job in map(cluster.wait, ids[:3])] == [("completed", 2)] * 3
    assert cluster.api.get(f"/jobs/{purged}").status_code == 404
