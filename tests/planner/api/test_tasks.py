"""The Tasks API."""

import json
from datetime import datetime, timedelta

import pytest

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, in_seconds, ok, refused


@pytest.fixture
def tasks(cluster):
    return f"{cluster.url}/tasks"


def wait_for_task(cluster, url, **wanted):
    return wait_for(lambda: wanted.items() <= (task := ok(cluster.api.get(url))).items() and task, what=wanted)


def test_a_task_runs_as_a_job(cluster, tasks):
    task = ok(cluster.api.post(tasks, json={"type": "echo", "payload": {"to": "é"}, "runAt": in_seconds(0)}), 201)

    assert set(task) == {"id", "type", "payload", "status", "runAt", "attempt", "maxAttempts", "error"}
    assert (task["status"], task["attempt"], task["maxAttempts"], task["error"]) == ("PENDING", 0, 3, None)
    wait_for_task(cluster, f"{tasks}/{task['id']}", status="DONE", attempt=1)
    assert json.loads(task["payload"]) == cluster.job(task["id"])["result"] == {"to": "é"}
    [run] = ok(cluster.api.get(f"{tasks}/{task['id']}/runs"))
    assert (run["attempt"], run["status"], run["error"]) == (1, "DONE", None) and run["finishedAt"]
    refused(cluster.api.post(f"{tasks}/{task['id']}/cancel"), 409, "DONE")


def test_a_failure_moves_the_time_on_by_five_seconds_until_the_attempts_run_out(cluster, tasks):
    last, first = (
        f"{tasks}/" + ok(cluster.api.post(tasks, json={"type": "fail", "runAt": in_seconds(0), **more}), 201)["id"]
        for more in ({"maxAttempts": 1}, {"maxAttempts": 5})
    )

    task = wait_for(lambda: (each := ok(cluster.api.get(first)))["status"] == "PENDING" and each["attempt"] and each)

    run = ok(cluster.api.get(f"{first}/runs"))[task["attempt"] - 1]
    delay = datetime.fromisoformat(task["runAt"]) - datetime.fromisoformat(run["finishedAt"])
    assert (delay, run["status"]) == (timedelta(seconds=5 * task["attempt"]), "FAILED")
    assert "went wrong" in wait_for_task(cluster, last, status="FAILED", attempt=1)["error"]
    cluster.api.post(f"{first}/cancel")


def test_tasks_are_listed_and_cancelled_and_other_queues_are_not_tasks(team, tasks):
    ids = [ok(team.post(tasks, json={"type": "noop", "runAt": FAR_OFF}), 201)["id"] for _ in range(22)]
    job = team.submit()

    ok(team.post(f"{tasks}/{ids[0]}/cancel"), 204)

    assert len(team.read(tasks)) == 20
    assert set(team.ids(tasks, status="PENDING", limit=100)) == set(ids[1:])
    assert team.ids(tasks, status="CANCELED") == [ids[0]]
    assert len(team.read(tasks, offset=20)) == 2
    refused(team.post(f"{tasks}/{ids[0]}/cancel"), 409, "CANCELED")
    refused(team.get(f"{tasks}/{job}"), 404)
    refused(team.get(tasks, params={"limit": 0}), 422, "limit")
    refused(team.post(tasks, json={"type": "noop"}), 422, "runAt")
    refused(team.post(tasks, json={"type": "noop", "runAt": FAR_OFF, "maxAttempts": 6}), 422, "maxAttempts")
