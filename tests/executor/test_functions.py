"""Python handlers of each kind, in a real executor."""

import os
import signal

import pytest

from tests.executor.helpers import (
    APP,
    NO_WAIT,
    attempts,
    force_cancel,
    is_alive,
    noted,
    pids_of,
    running_tenant,
    seconds_between,
)
from tests.harness import wait_for

every_kind = pytest.mark.parametrize("kind", ["async", "thread", "process"])


@pytest.fixture(scope="module")
def cluster(cluster_without_executors, tmp_path_factory):
    with running_tenant(cluster_without_executors, tmp_path_factory.mktemp("functions"), "--app", APP) as running:
        yield running


@every_kind
def test_a_handler_gets_its_job_within_the_lifespan_and_around_of_its_own_process(cluster, kind):
    due = "2020-01-02T03:04:05+00:00"
    id = cluster.submit(f"describe.{kind}", {"a": [1.5, "é"]}, scheduled_at=due, key="k", idempotency_key=kind)

    seen = cluster.wait(id)["result"]

    assert seen["fields"] == [id, {"a": [1.5, "é"]}, 1, due, cluster.tenant, "k", kind]
    assert (seen["pid"] == cluster.named("executor")[0].pid) == (kind != "process")
    assert (seen["state_pid"], seen["wrapped_job"]) == (seen["pid"], id)
    assert noted(cluster, f"around-{id}") == [str(seen["pid"])]


@every_kind
def test_a_typed_payload_is_validated_and_an_invalid_one_is_dead_lettered_at_once(cluster, kind):
    good = cluster.submit(f"typed.{kind}", {"day": "2027-01-04", "count": 3})
    assert cluster.wait(good)["result"] == {"day": "2027-01-04", "count": 2030}

    bad = cluster.wait(cluster.submit(f"typed.{kind}", {"day": "soon", "count": 3}))
    assert (bad["status"], bad["attempt"]) == ("deadletter", 1)
    assert bad["last_error"].startswith("invalid payload: day")


@every_kind
@pytest.mark.parametrize(("result", "why"), [("set", "as JSON"), ("nan", "NaN"), ("huge", "the limit is 262,144")])
def test_a_result_that_cannot_be_stored_is_dead_lettered_without_running_again(cluster, kind, result, why):
    job = cluster.wait(cluster.submit(f"unrecordable.{kind}", result))

    assert (job["status"], job["attempt"]) == ("deadletter", 1)
    assert job["last_error"].startswith("the handler finished, but the result") and why in job["last_error"]


@every_kind
def test_a_recorded_step_is_not_run_again_by_a_retry(cluster, kind):
    job = cluster.wait(cluster.submit(f"steps.{kind}", backoff=NO_WAIT))

    assert (job["attempt"], job["result"]) == (2, ["receipt", 1])
    assert noted(cluster, f"charges-{job['id']}") == ["1"]


@every_kind
def test_a_step_whose_result_is_not_json_is_dead_lettered_without_running_again(cluster, kind):
    job = cluster.wait(cluster.submit(f"steps.{kind}", "set", backoff=NO_WAIT))

    assert (job["status"], job["attempt"]) == ("deadletter", 1)
    assert job["last_error"].startswith("the step 'charge' ran, but its result cannot be written as JSON")


def test_what_a_process_handler_raises_reaches_the_job(cluster):
    failed = cluster.wait(cluster.submit("raises.process", "error", max_retries=0))
    assert failed["last_error"] == "KeyError: 'colour'"
    assert "in raises" in attempts(cluster, failed["id"])[0]["traceback"]

    assert cluster.wait(cluster.submit("raises.process", "abort"))["reason"] == "aborted: no use"

    id = cluster.submit("raises.process", "retry", backoff=NO_WAIT)
    retried = wait_for(lambda: (job := cluster.job(id))["retry_count"] and job)
    assert seconds_between(retried["created_at"], retried["next_attempt_at"]) >= 3600


def test_a_worker_is_reused_and_enters_its_lifespan_once_in_the_handlers_thread(cluster):
    first, second = (cluster.wait(cluster.submit("describe.process"))["result"] for _ in range(2))

    assert first["pid"] == second["pid"]
    assert noted(cluster, f"lifespan-{first['pid']}") == ["entered"]
    assert first["shares_thread_with_lifespan"]


@pytest.mark.parametrize(("how", "ending"), [("exit", "exited with status 7"), ("kill", "was killed by SIGKILL")])
def test_a_workers_crash_is_the_failure_of_its_job_alone(cluster, how, ending):
    job = cluster.wait(cluster.submit("crash", how, max_retries=0))

    assert (job["status"], job["lost_leases"]) == ("deadletter", 0)
    assert job["last_error"] == f"the handler's process {ending}"
    assert cluster.wait(cluster.submit("describe.process"))["status"] == "completed"


def test_a_worker_that_died_while_idle_costs_no_job_an_attempt(cluster):
    worker = cluster.wait(cluster.submit("describe.process"))["result"]["pid"]
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: not is_alive(worker))

    job = cluster.wait(cluster.submit("describe.process"))

    assert (job["status"], job["attempt"]) == ("completed", 1)


def test_a_cancelled_process_handler_sees_job_stopping_and_its_worker_is_retired(cluster):
    id = cluster.submit("obedient")
    [worker] = pids_of(cluster, id)

    force_cancel(cluster, id)

    assert cluster.wait(id)["status"] == "cancelled"
    assert noted(cluster, f"stopping-{id}") == ["True"]
    assert not is_alive(worker)


def test_a_term_that_the_executor_did_not_send_does_not_stop_a_process_handler(cluster):
    id = cluster.submit("obedient")
    [worker] = pids_of(cluster, id)

    os.kill(worker, signal.SIGTERM)
    (cluster.directory / f"release-{id}").touch()

    assert cluster.wait(id)["status"] == "completed"
    assert noted(cluster, f"stopping-{id}") == ["False"]
