"""Jobs and schedules through the whole path, on the shared cluster."""

from tests.harness import wait_for
from tests.pipeline.helpers import in_seconds, starts

NO_WAIT = {"kind": "fixed", "delay_seconds": 0.05}


def test_a_delayed_job_runs_once_and_not_before_its_time(cluster):
    id = cluster.submit("echo", {"day": "2027-01-04"}, scheduled_at=in_seconds(1))

    job = cluster.wait(id)

    assert (job["status"], job["attempt"], job["result"]) == ("completed", 1, {"day": "2027-01-04"})
    [start] = starts(cluster, id)
    assert start.at >= start.due
    assert start.idempotency_key == id


def test_a_plain_handler_runs_and_its_result_is_stored(cluster):
    assert cluster.wait(cluster.submit("blocking", 0.01))["result"] == 0.01


def test_a_failing_job_is_retried_and_then_dead_lettered_with_every_attempt_kept(cluster):
    id = cluster.submit("fail", max_retries=2, backoff=NO_WAIT)

    job = cluster.wait(id)

    assert (job["status"], job["attempt"], job["retry_count"]) == ("deadletter", 3, 2)
    assert job["last_error"] == "ValueError: attempt 3 went wrong"
    assert "no retry left" in job["reason"]
    attempts = cluster.api.get(f"/jobs/{id}/attempts").json()
    assert [(each["attempt"], each["status"]) for each in attempts] == [(1, "failed"), (2, "failed"), (3, "failed")]
    assert all(each["worker"] and "raise ValueError" in each["traceback"] for each in attempts)


def test_a_retry_that_succeeds_leaves_three_distinct_events_on_the_audit_topic(cluster):
    id = cluster.submit("fail", {"times": 1}, backoff=NO_WAIT, key="audited")
    cluster.wait(id, "completed")

    events = wait_for(lambda: len(found := [each for each in cluster.events() if each["job_id"] == id]) == 4 and found)

    assert [each["event"] for each in events] == ["failed", "retry_scheduled", "completed", "retry_succeeded"]
    assert [each["attempt"] for each in events] == [1, 1, 2, 2]
    assert len({each["event_id"] for each in events}) == 4
    assert {(each["tenant"], each["type"], each["key"]) for each in events} == {("default", "fail", "audited")}
    assert all(each["created_at"] <= each["started_at"] <= each["at"] and each["worker"] for each in events)


def test_retry_chooses_the_next_time_and_abort_skips_the_retries(cluster):
    retried, aborted = cluster.submit("retry", 0.3), cluster.submit("abort")

    assert cluster.wait(retried)["status"] == "completed"
    first, second = starts(cluster, retried)
    assert second.at - first.at >= 0.3
    assert second.due == first.due
    job = cluster.wait(aborted)
    assert (job["status"], job["attempt"], job["reason"]) == ("deadletter", 1, "aborted: no use trying again")


def test_passing_the_timeout_is_a_failure_for_coroutines_and_threads(cluster):
    ids = [cluster.submit(type, 60, timeout_seconds=0.2, max_retries=0) for type in ("sleep", "blocking")]

    for job in map(cluster.wait, ids):
        assert (job["status"], job["last_error"]) == ("deadletter", "timed out after 0.2 s")


def test_a_running_job_is_cancelled_only_by_force(cluster):
    for type in ("sleep", "blocking"):
        id = cluster.submit(type, 60)
        wait_for(lambda id=id: starts(cluster, id))

        assert cluster.api.delete(f"/jobs/{id}").status_code == 409
        assert cluster.api.delete(f"/jobs/{id}", params={"force": "true"}).status_code == 204

        job = cluster.wait(id)
        assert (job["status"], job["reason"]) == ("cancelled", "cancelled with the API key admin")
        assert id in {note.id for note in cluster.ledger("end")}


def test_cron_and_interval_schedules_run_each_occurrence_with_its_nominal_time(cluster):
    timings = {"basics-cron": {"cron_expression": "* * * * * *"}, "basics-interval": {"every_seconds": 1}}
    for name, timing in timings.items():
        schedule = {
            "name": name,
            "type": "noop",
            "overlap": "allow",
            "payload_template": {"of": "{{schedule}}"},
            **timing,
        }
        assert cluster.api.post("/schedules", json=schedule).status_code == 201

    for name in timings:
        # Runs that fall behind may start in any order, so the history says which three were first.
        history = wait_for(
            lambda name=name: len(rows := cluster.api.get(f"/schedules/{name}/history?limit=100").json()) >= 3 and rows
        )
        for row in history[-3:]:
            cluster.wait(row["job_id"])
        runs = [each for each in cluster.ledger() if each.schedule == name]
        id = cluster.api.get(f"/schedules/{name}").json()["id"]
        assert cluster.api.delete(f"/schedules/{name}").status_code == 204

        first, second, third = sorted(run.due for run in runs)[:3]
        assert (round(second - first, 3), round(third - second, 3)) == (1, 1)
        assert all(run.at >= run.due and run.payload == {"of": name} for run in runs)
        assert all(run.idempotency_key.startswith(f"{id}:20") for run in runs)


def test_an_attempt_ends_however_odd_the_exception(cluster):
    errors = {"wrapped": "'gone'", "positional": "the handler asked for a retry", "unspeakable": "Unspeakable"}
    for payload, error in errors.items():
        assert cluster.wait(cluster.submit("odd_failure", payload, max_retries=0))["last_error"] == error
