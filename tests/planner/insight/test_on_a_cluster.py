"""The routes and commands, with real services."""

import csv
import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from tests.harness import ADMIN_KEY, PATIENCE, wait_for
from tickwheel import Client, Workflow
from tickwheel_cli.main import tickwheel


def run(cluster, key, *arguments, exits=0):
    runner = CliRunner(env={"TICKWHEEL_URL": cluster.url, "TICKWHEEL_API_KEY": key})
    result = runner.invoke(tickwheel, arguments, catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def unrelayed(cluster):
    return sum(shard["unrelayed_events"] for shard in cluster.api.get("/cluster").json()["shards"])


def test_the_commands_tell_of_a_run_and_only_to_its_tenant(cluster):
    (_, key), (_, stranger), name = cluster.new_tenant(), cluster.new_tenant("read"), "=SUM(A1);@x"
    with Client(cluster.url, key) as client:
        client.put_schedule(
            name,
            type="fail",
            payload_template={"times": 1},
            cron_expression="0 9 * * *",
            backoff={"kind": "fixed", "delay_seconds": 0},
            sla_seconds=3600,
        )
        job = client.wait(client.trigger_schedule(name).job_id, timeout=PATIENCE)
        month = ("--month", f"{job.scheduled_at:%Y-%m}")
        wait_for(lambda: client.reliability_report(month=month[1]).total.runs)
        assert client.overview().totals.failed == 1
        (flow := Workflow("later")).add("only", "noop", scheduled_at="2999-01-01T00:00:00Z")
        workflow_id = client.submit_workflow(flow)

    assert f"tickwheel workflows show {workflow_id}" in run(cluster, key, "explain", workflow_id, exits=1)
    assert "completed on attempt 2" in run(cluster, key, "explain", job.id)
    assert (
        json.loads(run(cluster, key, "explain", name, "--at", job.scheduled_at.isoformat(), "--json"))["job_id"]
        == job.id
    )
    assert "No collision" in run(cluster, key, "forecast", "--days", "2")
    assert "100%" in run(cluster, key, "report", *month)
    [row] = csv.DictReader(run(cluster, key, "report", "--csv", *month).splitlines())
    assert (row["schedule"], row["runs"], row["retries_succeeded"]) == ("'=SUM(A1);'@x", "1", "1")

    def audit(*filters, key=key):
        return [event["event"] for event in json.loads(run(cluster, key, "audit", "--json", *filters))]

    attempts = ["failed", "retry_scheduled", "completed", "retry_succeeded"]
    assert audit("--job", job.id) == attempts
    assert audit("--schedule", name) == ["schedule_created", "schedule_triggered", *attempts]
    assert audit("--since", job.completed_at.isoformat(), "--until", job.completed_at.isoformat())[-2:] == attempts[2:]
    assert audit("--job", job.id, "--until", "1h") == audit("--since", "2999-01-01T00:00:00Z") == []
    assert "attempt 1 went wrong" in run(cluster, key, "audit")

    assert audit("--job", job.id, key=stranger) == audit("--schedule", name, key=stranger) == []
    for id in (job.id, workflow_id):
        assert "there is no job" in run(cluster, stranger, "explain", id, exits=1)
    assert "No job ended" in run(cluster, stranger, "report", "--by", "type")


@pytest.mark.parametrize(
    "path",
    [
        "/forecast?days=0",
        "/reports/forecast?days=367",
        "/reports/reliability?month=2027-13",
        "/reports/reliability?by=queue",
        "/schedules/any/explain?at=2027-01-04T09:00:00",
        "/audit?job_id=nonsense",
        "/audit?cursor=nonsense",
        "/audit?cursor=99-0-5",
        "/audit?since=2027-01-02T00:00:00Z&until=2027-01-01T00:00:00+09:00",
    ],
)
def test_a_bad_parameter_is_refused_by_name(cluster, path):
    reply = cluster.api.get(path)
    assert reply.status_code == 422
    assert path.rpartition("=")[0].replace("&", "?").rpartition("?")[2] in reply.json()["message"]


def test_what_the_store_has_forgotten_is_explained_from_the_audit_log(new_cluster):
    cluster = new_cluster(keep_finished_seconds=1, keep_schedule_runs=1, shards=1)
    cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor())
    id = cluster.submit("fail", {"times": 1}, backoff={"kind": "fixed", "delay_seconds": 0})
    cluster.api.post("/schedules", json={"name": "tick", "type": "noop", "every_seconds": 1}).raise_for_status()
    first_run = wait_for(cluster_runs := lambda: [note for note in cluster.ledger() if note.schedule])[0]
    cluster.produce(cluster.topic("events"), [f'"{id}"'.encode(), {"tenant": "default"}])
    wait_for(lambda: cluster.api.get(f"/jobs/{id}").status_code == 404 and not unrelayed(cluster))

    told = cluster.api.get(f"/jobs/{id}/explain").json()
    assert (told["source"], told["status"]) == ("audit", "completed") and "failed" in told["causes"]
    with cluster.http(cluster.new_tenant()[1]) as stranger:
        assert stranger.get(f"/jobs/{id}/explain").status_code == 404
    assert cluster.api.get(f"/jobs/{id[:-8]}00000000/explain").status_code == 404

    wait_for(lambda: len(cluster_runs()) > 1)
    at = datetime.fromtimestamp(first_run.due, UTC).replace(microsecond=0).isoformat()

    def explained_from_audit():
        told = cluster.api.get("/schedules/tick/explain", params={"at": at}).json()
        return told["source"] == "audit" and told

    assert wait_for(explained_from_audit)["job_id"] == first_run.id
    assert "schedule_created" in run(cluster, ADMIN_KEY, "audit")


def test_the_audit_log_and_the_totals_are_exact_across_a_killed_dispatcher(new_cluster):
    cluster = new_cluster(shards=2)
    _, first, _ = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor())
    assert 'tickwheel_events_total{event="deadlettered"} 0.0' in cluster.api.get(f"{first.url}/metrics").text
    late = {"name": "late", "type": "abort", "cron_expression": "0 0 1 1 *", "sla_seconds": 0.001}
    cluster.api.post("/schedules", json=late).raise_for_status()
    cluster.api.post("/schedules/late/trigger").raise_for_status()
    wait_for(lambda: first.metric("tickwheel_sla_missed_total") == 1)

    # More than a page of the audit route.
    ids = cluster.submit_many([{"type": "noop"}] * 6000)
    wait_for(lambda: first.metric("tickwheel_events_total", event="completed"))
    first.kill()
    [second] = cluster.start(cluster.dispatcher())
    wait_for(lambda: cluster.stats()["completed"] == len(ids) and not unrelayed(cluster))

    # A kill between Kafka's confirmation and Redis's leaves repeats. Some are added, so that there always are.
    cluster.produce(cluster.topic("events"), cluster.events()[:50])

    with Client(cluster.url, ADMIN_KEY) as client:
        events = client.audit()
        months = {event["at"][:7] for event in events}
        assert sum(client.reliability_report(month=each, by="type").total.completed for each in months) == len(ids)
        assert client.overview().totals.completed == len(ids)
    assert Counter(event["job_id"] for event in events if event["event"] == "completed") == Counter(ids)
    assert [event["at"] for event in events] == sorted(event["at"] for event in events)
    wait_for(lambda: second.metric("tickwheel_schedule_sla_missed", tenant="default", schedule="late") == 1)
