"""Workers over HTTP, under the same leases, keys and limits as executors."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import pytest

from tests.harness import wait_for
from tests.planner.api.team import NO_WAIT, QUEUE, in_seconds, ok, refused


def lease_is_lost(reply):
    return refused(reply, 409)["code"] == "LEASE_EXPIRED"


def test_a_worker_registers_reports_and_leaves(team):
    id = ok(team.post("/workers/register", json={"queue_name": QUEUE, "hostname": "box"}), 201)["id"]
    ok(team.post(f"/workers/{id}/heartbeat", json={"current_jobs": 2, "status": "draining"}))

    worker = team.read(f"/workers/{id}")

    assert (worker["kind"], worker["hostname"], worker["current_jobs"]) == ("http", "box", 2)
    assert worker in team.read("/workers")
    assert "warnings" not in ok(team.post("/jobs", json={"queue_name": QUEUE}), 201)
    assert team.read(f"/queues/{QUEUE}/stats")["active_workers"] == 1
    ok(team.post(f"/workers/{id}/deregister"), 204)
    refused(team.post(f"/workers/{id}/heartbeat"), 404, "register again")


def test_claiming_and_registering_make_no_queue(team):
    ok(team.post("/workers/register", json={"queue_name": "pod-1", "hostname": "box"}), 201)

    assert team.claim(queue_name="pod-2", wait_seconds=0.1) == []
    assert team.read("/queues") == []


def test_only_the_lease_holder_reports_and_a_repeat_changes_nothing(team):
    id = team.submit(type="mail", timeout_seconds=0)
    job = team.claim_one()
    assert (job["type"], job["timeout_seconds"], job["idempotency_key"]) == ("mail", 86_400, id)

    for verb, fields in [("heartbeat", {}), ("complete", {}), ("fail", {"error": "no"})]:
        assert lease_is_lost(team.report(job | {"lease_id": "another"}, verb, **fields))
    ok(team.report(job, "heartbeat"))
    for result in ("first", "second"):
        assert ok(team.report(job, "complete", result=result)) == {"success": True}

    assert lease_is_lost(team.report(job, "fail", error="late"))
    assert team.read(f"/jobs/{id}")["result"] == "first"


def test_a_repeated_fail_uses_one_retry(team):
    id, job = team.submit(backoff={"kind": "fixed", "delay_seconds": 3600}), team.claim_one()

    ok(team.report(job, "fail", error="no"))
    ok(team.report(job, "fail", error="no"))

    assert lease_is_lost(team.report(job, "complete"))
    stored = team.read(f"/jobs/{id}")
    assert (stored["status"], stored["retry_count"], stored["last_error"]) == ("scheduled", 1, "no")


def test_a_silent_worker_loses_its_job_to_another_with_no_retry_used(team):
    id, silent = team.submit(max_retries=0), team.claim_one(lease_duration_secs=1)

    successor = team.claim_one(worker_id="successor")

    assert (successor["id"], successor["attempt"], successor["retry_count"]) == (id, 2, 0)
    assert lease_is_lost(team.report(silent, "complete", result="stale"))
    ok(team.report(successor, "complete"))
    assert [each["status"] for each in team.read(f"/jobs/{id}/attempts")] == ["lease_lost", "completed"]


@pytest.mark.parametrize(("verb", "fields", "status"), [("fail", {"error": "stopped"}, 200), ("complete", {}, 409)])
def test_a_job_that_timed_out_keeps_its_key_until_its_worker_reports(team, verb, fields, status):
    team.submit(key="account", timeout_seconds=0.2, max_retries=0)
    slow, waiting = team.claim_one(), team.submit(key="account")
    wait_for(lambda: team.report(slow, "heartbeat", lease_duration_secs=300).status_code == 409)

    assert team.claim(wait_seconds=0.3) == []
    ok(team.report(slow, verb, **fields), status)

    assert team.wait(slow["id"], "deadletter")["last_error"] == "timed out after 0.2 s"
    assert team.claim_one()["id"] == waiting


def test_completing_after_the_timeout_is_a_failure(team):
    id, slow = team.submit(timeout_seconds=0.05, max_retries=0), team.claim_one()
    assert team.claim(wait_seconds=0.3) == []

    assert lease_is_lost(team.report(slow, "complete"))

    assert team.wait(id, "deadletter")["last_error"] == "timed out after 0.05 s"


def test_a_heartbeat_tells_of_a_cancel(team):
    id, job = team.submit(backoff=NO_WAIT), team.claim_one()
    refused(team.delete(f"/jobs/{id}"), 409, "force")
    ok(team.delete(f"/jobs/{id}", params={"force": True}), 204)
    refused(team.report(job, "heartbeat"), 409, "cancelled")
    ok(team.report(job, "fail", error="stopped"))
    team.wait(id, "cancelled")


def test_a_key_limits_how_many_run_at_once(team):
    ids = [team.submit(key="account", key_limit=2) for _ in range(3)]
    held = [team.claim_one(), team.claim_one()]

    assert team.claim(wait_seconds=0.3) == []
    ok(team.report(held[0], "complete"))

    assert [job["id"] for job in (*held, team.claim_one())] == ids


def test_a_paused_queue_gives_nothing_until_it_is_resumed(team):
    id = team.submit()
    assert ok(team.post(f"/queues/{QUEUE}/pause", json={"reason": "deploy"}))["paused"]

    assert team.wait(id, "pending")["reason"] == "its queue is paused"
    assert team.claim(wait_seconds=0.3) == []
    assert team.read(f"/queues/{QUEUE}")["pause_reason"] == "deploy"
    ok(team.post(f"/queues/{QUEUE}/resume"))
    assert team.claim_one()["id"] == id


def test_a_rate_limit_holds_across_workers(team):
    ok(team.put(f"/queues/{QUEUE}/config", json={"rate_limit": 0.001}))
    for _ in range(3):
        team.wait(team.submit(), "pending")

    team.claim_one(limit=3)

    assert team.claim(worker_id="another", limit=3, wait_seconds=0.3) == []
    ok(team.put(f"/queues/{QUEUE}/config", json={"rate_limit": None}))
    assert len(team.claim(limit=3)) == 2


def test_waiting_workers_each_get_a_job_of_their_own_and_none_early(team):
    with ThreadPoolExecutor(6) as pool:
        claims = [pool.submit(team.claim_one, worker_id=f"waiter-{n}") for n in range(6)]
        wait_for(lambda: sum(each["kind"] == "http" for each in team.read("/workers")) == 6)
        ids = {team.submit(scheduled_at=in_seconds(0.5)) for _ in claims}

        assert {claim.result()["id"] for claim in claims} == ids

    for job in team.read("/jobs"):
        assert datetime.fromisoformat(job["started_at"]) >= datetime.fromisoformat(job["scheduled_at"])


def test_no_job_is_claimed_for_a_worker_that_has_hung_up(team):
    claim = {"queue_name": QUEUE, "worker_id": "gone", "wait_seconds": 60, "lease_duration_secs": 3600}
    with pytest.raises(httpx.ReadTimeout):
        team.post("/jobs/claim", json=claim, timeout=httpx.Timeout(60, read=0.3))
    wait_for(lambda: team.get("/workers/gone").status_code == 200)

    id = team.submit(scheduled_at=in_seconds(0.5))

    team.wait(id, "pending")
    assert team.claim(wait_seconds=0.3, queue_name="another") == []
    assert team.claim_one()["id"] == id
