"""Submitting, reading and cancelling jobs; dead letters, queues and keys."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, NO_WAIT, QUEUE, Team, in_seconds, ok, refused


def test_a_job_reads_back_with_its_defaults(team):
    reply = ok(team.post("/jobs", json={"queue_name": QUEUE, "scheduled_at": "2099-01-01T09:00:00+09:00"}), 201)

    job = team.read(f"/jobs/{reply['id']}")

    assert reply["created"] and "nothing serves" in reply["warnings"][0]
    expected = {
        "organization_id": team.name,
        "type": QUEUE,
        "status": "scheduled",
        "payload": None,
        "scheduled_at": FAR_OFF,
        "next_attempt_at": FAR_OFF,
        "attempt": 0,
        "max_retries": 3,
        "max_lost_leases": 5,
        "timeout_seconds": 14_400,
        "overlap": "wait",
        "priority": 0,
    }
    assert {name: job[name] for name in expected} == expected
    assert team.read(f"/jobs/{team.submit(payload={'job_type': 'mail'}, priority=0)}")["type"] == "mail"


def test_a_bulk_judges_each_job_and_applies_its_defaults(team):
    jobs = [{}, {"typo": 1}, {"max_retries": 0, "idempotency_key": "a"}, {"idempotency_key": "a"}]

    reply = ok(team.post("/jobs/bulk", json={"queue_name": QUEUE, "default_max_retries": 7, "jobs": jobs}))

    assert (reply["total"], reply["success_count"], reply["failure_count"]) == (4, 3, 1)
    assert [(each["index"], each["created"]) for each in reply["succeeded"]] == [(0, True), (2, True), (3, False)]
    assert reply["failed"][0]["index"] == 1
    assert [team.read(f"/jobs/{each['job_id']}")["max_retries"] for each in reply["succeeded"]] == [7, 0, 0]


def test_an_idempotency_key_returns_the_first_job_within_its_tenant_and_key(cluster, team):
    job = {"queue_name": QUEUE, "type": "mail", "idempotency_key": "order-1"}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda number: team.post("/jobs", json=job | {"payload": number}), range(8)))

    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]
    [id] = {reply.json()["id"] for reply in replies}
    ok(team.report(team.claim_one(), "complete"))
    assert ok(team.post("/jobs", json=job))["id"] == id
    refused(team.post("/jobs", json=job | {"type": "other"}), 409, "idempotency_key")
    refused(team.post("/jobs", json=job | {"queue_name": "other"}), 409, "idempotency_key")
    assert team.submit(**job, key="account-1") != id
    with Team(cluster) as other:
        assert other.submit(**job) != id


def test_the_idempotency_header_makes_a_request_safe_to_repeat(cluster, team):
    job, header = {"queue_name": QUEUE, "scheduled_at": FAR_OFF}, {"Idempotency-Key": "one"}
    first = ok(team.post("/jobs", json=job, headers=header), 201)
    again = ok(team.post("/jobs", json=job, headers=header))
    assert (again["id"], again["created"]) == (first["id"], False)
    refused(team.post("/jobs", json=job | {"key": "k"}, headers=header), 409, "Idempotency-Key")
    refused(team.post("/jobs", json=job, headers={"Idempotency-Key": "x" * 256}), 422, "255")
    with Team(cluster) as other:
        assert ok(other.post("/jobs", json=job, headers=header), 201)["id"] != first["id"]

    jobs, header = [job | {"key": f"k{n}" if n % 2 else None} for n in range(1500)], {"Idempotency-Key": "two"}
    replies = [ok(team.post("/jobs/bulk", json={"jobs": jobs}, headers=header))["succeeded"] for _ in "12"]
    assert [each["job_id"] for each in replies[0]] == [each["job_id"] for each in replies[1]]
    refused(team.post("/jobs/bulk", json={"jobs": jobs[1:]}, headers=header), 409)
    assert team.read("/jobs/stats")["total"] == 1501


def test_lists_page_through_every_job_once_and_filter(team):
    jobs = [{"key": f"k{n}", "type": f"t{n % 5}", "scheduled_at": in_seconds(3600 + n)} for n in range(25)]
    ids = [each["job_id"] for each in ok(team.post("/jobs/bulk", json={"queue_name": "a", "jobs": jobs}))["succeeded"]]
    cancelled = team.submit(queue_name="b")
    ok(team.delete(f"/jobs/{cancelled}"), 204)

    pages = [team.get("/jobs", params={"queue_name": "a", "limit": 10, "offset": n}) for n in (0, 10, 20)]

    assert [job["id"] for page in pages for job in ok(page)] == ids[::-1]
    assert [page.headers["X-Has-More"] for page in pages] == ["true", "true", "false"]
    assert team.ids("/jobs", job_type="t0", limit=2, offset=1) == [ids[15], ids[10]]
    assert team.ids("/jobs", status="cancelled,completed") == team.ids("/jobs", queue_name="b") == [cancelled]
    assert team.ids("/jobs", status="failed") == team.ids("/jobs", queue_name="none") == []
    stats = team.read("/jobs/stats")
    assert {status: count for status, count in stats.items() if count} == {"scheduled": 25, "cancelled": 1, "total": 26}


def test_history_and_attempts_tell_what_happened(team):
    id = team.submit(backoff=NO_WAIT)
    ok(team.report(team.claim_one(worker_id="first"), "fail", error="no luck"))
    ok(team.report(team.claim_one(worker_id="second"), "complete", result=[1]))

    events = [each["event_type"] for each in team.read(f"/jobs/{id}/history")]
    attempts = [(each["worker"], each["status"], each["error"]) for each in team.read(f"/jobs/{id}/attempts")]

    assert events == ["created", "started", "failed", "retry_scheduled", "started", "completed", "retry_succeeded"]
    assert attempts == [("first", "failed", "no luck"), ("second", "completed", None)]
    assert team.read(f"/jobs/{id}/history", order_dir="desc", limit=1)[0]["event_type"] == "retry_succeeded"
    refused(team.delete(f"/jobs/{id}"), 409, "completed")
    refused(team.post(f"/jobs/{id}/retry"), 409, "dead letter")


def test_a_cancelled_or_expired_job_is_never_claimed(team):
    cancelled = team.submit()
    team.wait(cancelled, "pending")
    ok(team.delete(f"/jobs/{cancelled}"), 204)
    expired, wanted = team.submit(expires_at=in_seconds(-1)), team.submit()

    assert team.claim_one(limit=3)["id"] == wanted
    assert "expire" in team.wait(expired, "skipped")["reason"]


def test_dead_letters_are_retried_and_purged_singly_and_by_filter(team):
    one, mail, report, purged = (team.dead_letter(type=type) for type in ("one", "mail", "report", "report"))
    elsewhere = team.dead_letter("other", type="mail")
    assert team.ids("/jobs/dlq") == [elsewhere, purged, report, mail, one]
    assert team.ids("/jobs/dlq", queue_name=QUEUE, job_type="mail") == [mail]

    assert ok(team.post(f"/jobs/{one}/retry"))["status"] in ("scheduled", "pending")
    reply = ok(team.post("/jobs/dlq/retry", json={"queue_name": QUEUE, "type": "mail"}))
    assert (reply["retried_count"], reply["retried_jobs"]) == (1, [mail])
    reply = ok(team.post("/jobs/dlq/retry", json={"job_ids": [report, one, "nonsense"]}))
    assert (reply["retried_jobs"], reply["skipped_jobs"]) == ([report], [one, "nonsense"])
    assert {(job["id"], job["attempt"]) for job in (team.claim_one() for _ in "123")} == {
        (id, 2) for id in (one, mail, report)
    }

    refused(team.post("/jobs/dlq/purge", json={}), 422, "confirm")
    for wanted, count in [({"older_than": in_seconds(-3600)}, 0), ({"job_ids": []}, 0), ({"queue_name": QUEUE}, 1)]:
        assert ok(team.post("/jobs/dlq/purge", json={"confirm": True, **wanted}))["purged_count"] == count
    refused(team.get(f"/jobs/{purged}"), 404)
    assert team.ids("/jobs/dlq") == [elsewhere]


def test_a_queues_settings_apply_to_new_jobs(team):
    name = "メール/50% off"
    path = f"/queues/{quote(name, safe='')}"
    refused(team.get(path), 404)
    settings = {"max_retries": 9, "default_timeout": 5, "require_idempotency_key": True, "settings": {"a": []}}
    assert settings.items() <= ok(team.put(f"{path}/config", json=settings)).items()

    refused(team.post("/jobs", json={"queue_name": name}), 422, "require_idempotency_key")
    job = team.wait(team.submit(queue_name=name, idempotency_key="a"), "pending")

    assert (job["max_retries"], job["timeout_seconds"]) == (9, 5)
    assert team.read(f"{path}/stats")["pending_jobs"] == 1
    changed = ok(team.put(f"{path}/config", json={"max_retries": None}))
    assert (changed["queue_name"], changed["max_retries"], changed["default_timeout"]) == (name, 3, 5)
    assert team.read("/queues") == [changed]


def test_a_key_shows_its_holder_and_its_waiters(team):
    key = "account/7 100%"
    path, ids = f"/keys/{quote(key, safe='')}", [team.submit(key=key) for _ in "123"]
    team.claim_one(worker_id="holder")

    info = wait_for(lambda: (found := team.read(path))["waiter_count"] == 2 and found)

    assert [(each["job_id"], each["worker"]) for each in info["holders"]] == [(ids[0], "holder")]
    assert [each["job_id"] for each in info["waiters"]] == ids[1:]
    assert team.read("/keys") == [info]
    refused(team.get("/keys/other"), 404, "free")
