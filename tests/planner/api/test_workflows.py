"""The routes for workflows, dependencies and signals."""

from spooled import SpooledClient

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, Team, ok, refused

CHAIN = {
    "name": "chain",
    "jobs": [
        {"name": "a", "queue_name": QUEUE, "max_retries": 0, "key": "k"},
        {"name": "b", "queue_name": QUEUE, "depends_on": ["a"]},
    ],
}


def wait_for_status(team, id, status):
    return wait_for(lambda: (found := team.read(f"/workflows/{id}"))["status"] == status and found, what=status)


def test_spooleds_sdk_runs_a_workflow_through_a_failure_and_a_retry(team):
    jobs = [{"key": "a", "queue_name": QUEUE, "payload": 1, "max_retries": 0}]
    jobs.append({"key": "b", "queue_name": QUEUE, "payload": 2, "depends_on": ["a"], "dependency_mode": "any"})
    with SpooledClient(api_key=team.key, base_url=team.cluster.url) as sdk:
        made = sdk.workflows.create({"name": "chain", "description": "two", "metadata": {"x": 1}, "jobs": jobs})
        id, (a, b) = made.workflow_id, [each.job_id for each in made.job_ids]
        assert ([each.key for each in made.job_ids], team.read(f"/jobs/{a}")["key"]) == (["a", "b"], None)
        assert [each.id for each in sdk.workflows.list({"status": "pending"})] == [id]
        links = sdk.workflows.jobs.get_dependencies(b)
        assert ([each.job_id for each in links.dependencies], links.dependencies_met) == ([a], False)
        assert [each.job_id for each in sdk.workflows.jobs.get_dependencies(a).dependents] == [b]

        ok(team.report(team.claim_one(), "fail", error="it broke"))
        wait_for_status(team, id, "failed")
        first, second = sdk.workflows.jobs.list(id)
        assert ("it broke" in first.error.message, second.status, second.depends_on) == (True, "skipped", [a])
        assert sdk.workflows.retry(id).status in ("pending", "running")
        ok(team.report(team.claim_one(), "complete", result=7))
        assert team.claim_one()["results"] == {"a": 7}

        flow = sdk.workflows.get(id)
        assert (flow.status, flow.progress_percent, flow.metadata) == ("running", 50, {"x": 1})
        later = team.submit(scheduled_at=FAR_OFF)
        added = sdk.workflows.jobs.add_dependencies(later, {"dependency_job_ids": [a, b]})
        assert (added.added_count, added.dependencies_met) == (2, False)
        assert sdk.workflows.cancel(id).id == id
        assert (
            sdk.jobs.get(sdk.jobs.create({"queue_name": QUEUE, "payload": {}, "parent_job_id": b}).id).status
            == "scheduled"
        )


def test_a_repeated_submit_gives_the_same_ids_and_another_body_is_refused(team):
    first = ok(team.post("/workflows", json=CHAIN, headers={"Idempotency-Key": "once"}), 201)
    again = ok(team.post("/workflows", json=CHAIN, headers={"Idempotency-Key": "once"}))

    assert (again["workflow_id"], again["job_ids"], again["created"]) == (first["workflow_id"], first["job_ids"], False)
    assert [team.read(f"/jobs/{each['job_id']}")["name"] for each in first["job_ids"]] == ["a", "b"]
    refused(team.post("/workflows", json=CHAIN | {"name": "x"}, headers={"Idempotency-Key": "once"}), 409, "different")
    assert team.read("/jobs/stats")["total"] == 2


def test_a_bad_workflow_stores_nothing_not_even_a_queue(team):
    jobs = [{"name": "a", "queue_name": "new"}, {"name": "b", "depends_on": ["b"]}]

    refused(team.post("/workflows", json={"name": "x", "jobs": jobs}), 422, "cycle")
    refused(team.post("/workflows", json={"name": "x", "jobs": []}), 422, "jobs")
    refused(team.post("/workflows", json={"name": "x", "jobs": [{"name": "a", "depend_on": []}]}), 422, "depends_on")

    assert (team.read("/workflows"), team.read("/queues")) == ([], [])


def test_a_workflow_counts_whole_against_the_quota(cluster):
    with Team(cluster, max_stored_jobs=1) as team:
        refused(team.post("/workflows", json=CHAIN), 429, "max_stored_jobs")
        assert team.read("/jobs/stats")["total"] == 0


def test_explain_names_the_dependency_and_a_bulk_cancel_reaches_the_job(team):
    made = ok(team.post("/workflows", json=CHAIN), 201)
    a, b = (each["job_id"] for each in made["job_ids"])

    told = team.read(f"/jobs/{b}/explain")
    assert (f"its dependency 'a' (job {a})" in told["summary"], told["related_job_ids"]) == (True, [a])
    assert b in team.ids("/jobs", status="scheduled")
    refused(team.post(f"/workflows/{made['workflow_id']}/retry"), 409, "still running")

    ok(team.post("/jobs/cancel", json={"queue_name": QUEUE}))
    assert wait_for_status(team, made["workflow_id"], "failed")["cancelled_jobs"] == 2


def test_signals_take_any_name_and_show_among_the_steps(team):
    id = team.submit(scheduled_at=FAR_OFF, key="invoice/17")

    assert ok(team.post(f"/jobs/{id}/signals/a%2Fb%3A*"))["created"]
    assert ok(team.post("/keys/invoice%2F17/signals/paid", json={"value": False}))["job_ids"] == [id]
    assert ok(team.post("/keys/other/signals/paid"))["job_ids"] == []

    steps = {step["name"]: (step["status"], step["result"]) for step in team.read(f"/jobs/{id}/steps")}
    assert steps == {"a/b:*": ("sent", True), "paid": ("sent", False)}
    refused(team.post(f"/jobs/{id}/signals/big", json={"value": "x" * 300_000}), 413, "value")
    refused(team.post(f"/jobs/{team.dead_letter()}/signals/paid"), 409, "deadletter")
