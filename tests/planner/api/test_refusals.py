"""Bad input gets a 4xx that names the cause, and changes nothing."""

import http.client
import json
import urllib.error
import urllib.request
from contextlib import closing

import pytest

from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, Team, nested, ok, refused

MIB = 1024 * 1024
LARGE = "x" * (256 * 1024)


@pytest.fixture(scope="module")
def untouched(cluster):
    with Team(cluster) as team:
        yield team
        assert team.read("/jobs") == team.read("/schedules") == team.read("/queues") == []


@pytest.mark.parametrize("path", ["/jobs", "/jobs/bulk", "/schedules", "/jobs/claim", "/jobs/dlq/retry"])
@pytest.mark.parametrize("body", [b'{"type": ', b"{'type': 1}", b'{"payload": NaN}', b'"\xff"', b'"\\ud800"'])
def test_bad_json(untouched, path, body):
    assert refused(untouched.post(path, content=body), 422, "not valid JSON")["code"] == "INVALID_JSON"


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ([], ["JSON object"]),
        ({"max_retrys": 1}, ["max_retrys", "'max_retries'"]),
        ({"run_at": FAR_OFF}, ["run_at", "'scheduled_at'"]),
        ({"backoff": {"delay": 1}}, ["backoff.delay", "'delay_seconds'"]),
        ({"scheduled_at": "2099-01-01T09:00:00"}, ["scheduled_at", "no UTC offset"]),
        ({"expires_at": "2099-01-01"}, ["expires_at", "no UTC offset"]),
        ({"scheduled_at": "tomorrow"}, ["scheduled_at", "not a time"]),
        ({"priority": 101}, ["priority", "100"]),
        ({"priority": 1.5}, ["priority"]),
        ({"priority": True}, ["priority"]),
        ({"key_rate": 1}, ["key_rate", "key"]),
        ({"key": "k", "key_rate": 0}, ["key_rate"]),
        ({"overlap": "debounce"}, ["overlap", "key"]),
        ({"key": "k", "max_wait_seconds": 5}, ["max_wait_seconds", "debounce"]),
        ({"parent_job_id": "a"}, ["parent_job_id", "there is no job"]),
        ({"completion_webhook": "http://localhost/"}, ["completion_webhook", "TICKWHEEL_WEBHOOK_HOSTS"]),
        ({"type": "x" * 256}, ["type", "255"]),
        ({"payload": {"job_type": "x" * 256}}, ["type", "255"]),
        ({"key": "x" * 256}, ["key", "255"]),
        ({"idempotency_key": "x" * 256}, ["idempotency_key", "255"]),
        ({"queue_name": "x" * 101}, ["queue_name", "100"]),
        ({"queue_name": "日" * 100}, ["queue_name", "Kafka topic"]),
        ({"key": "a\tb"}, ["key", "control characters"]),
        ({"overlap": "skip"}, ["overlap", "without a key"]),
        ({"max_retries": "3"}, ["max_retries", "integer"]),
        ({"timeout_seconds": -1}, ["timeout_seconds"]),
        ({"payload": 2**64}, ["payload", "64 bits"]),
    ],
)
def test_a_bad_job(untouched, job, words):
    assert refused(untouched.post("/jobs", json=job), 422, *words)["code"] == "VALIDATION_ERROR"
    [failure] = ok(untouched.post("/jobs/bulk", json={"jobs": [job]}))["failed"]
    assert all(word in failure["error"] for word in words)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cron_expression": "61 * * * *"}, ["cron_expression", "61"]),
        ({"cron_expression": "* * *"}, ["cron_expression", "fields"]),
        ({"cron_expression": "0 0 30 2 *"}, ["never"]),
        ({"cron_expression": None}, ["cron_expression", "every_seconds"]),
        ({"timezone": "Asia/Tokio"}, ["timezone", "Asia/Tokyo"]),
        ({"starts_at": "2099-01-01T00:00:00"}, ["starts_at", "offset"]),
        ({"payload": {}}, ["payload", "'payload_template'"]),
        ({"priority": -101}, ["priority"]),
        ({"overlap": "debounce"}, ["overlap"]),
        ({"key": "shared"}, ["overlap"]),
        ({"name": "x" * 256}, ["name", "255"]),
        ({"name": ".."}, ["name", "URL"]),
        ({"metadata": {"n": 2**64}}, ["metadata", "64 bits"]),
    ],
)
def test_a_bad_schedule(untouched, fields, words):
    refused(untouched.post("/schedules", json={"name": "bad", **YEARLY, **fields}), 422, *words)


@pytest.mark.parametrize(
    ("path", "word"),
    [
        ("/jobs?limit=101", "limit"),
        ("/jobs?offset=10001", "offset"),
        ("/jobs?status=done", "'done'"),
        ("/jobs?queue=a", "'queue_name'"),
    ],
)
def test_a_bad_query(untouched, path, word):
    refused(untouched.get(path), 422, word)


def test_an_unknown_route_or_method(untouched):
    refused(untouched.get("/job"), 404, "/docs")
    assert refused(untouched.patch("/jobs"), 405)["code"] == "METHOD_NOT_ALLOWED"


def test_a_payload_and_a_result_may_reach_the_limit_but_not_pass_it(team):
    at_limit, past_limit, setting = LARGE[2:], LARGE[1:], "TICKWHEEL_MAX_PAYLOAD_BYTES"
    refused(team.post("/jobs", json={"payload": past_limit}), 413, "payload", setting)
    refused(team.post("/schedules", json={"name": "s", **YEARLY, "payload_template": past_limit}), 413, setting)
    team.submit(payload=at_limit)
    job = team.claim_one()

    refused(team.report(job, "complete", result=past_limit), 413, "result", setting)
    ok(team.report(job, "complete", result=at_limit))

    assert team.read(f"/jobs/{job['id']}")["result"] == job["payload"] == at_limit


@pytest.mark.parametrize("levels", [65, 300, 1000])
def test_nesting_is_limited_wherever_json_is_stored(team, levels):
    schedule = '"name": "s", "cron_expression": "@yearly", "queue_name": "manual"'
    ok(team.post("/schedules", content=f'{{{schedule}, "payload_template": {nested(64)}}}'), 201)
    team.submit(payload=json.loads(nested(64)))
    job, deep = team.claim_one(), nested(levels)

    for method, path, fields in [
        ("POST", "/jobs", f'"payload": {deep}'),
        ("POST", "/jobs", f'"tags": {deep}'),
        ("POST", "/schedules", f'{schedule}, "payload_template": {deep}'),
        ("POST", "/schedules", f'{schedule}, "metadata": {{"a": {deep}}}'),
        ("POST", "/schedules/apply", f'"schedules": [{{{schedule}, "tags": {deep}}}]'),
        ("PUT", "/schedules/s", f'"tags": {deep}'),
        ("PUT", f"/queues/{QUEUE}/config", f'"settings": {{"a": {deep}}}'),
        ("POST", f"/jobs/{job['id']}/complete", f'"lease_id": "{job["lease_id"]}", "result": {deep}'),
    ]:
        refused(team.request(method, path, content=f"{{{fields}}}"), 422, "TICKWHEEL_MAX_NESTING")
    refused(team.put("/schedules/s", content=f'{{"cron_expression": {deep}}}'), 422, "cron_expression")
    refused(team.post("/schedules/apply", content=f'{{"schedules": [{{"name": {deep}}}]}}'), 422, "name")


def test_a_bulk_holds_ten_thousand(team):
    jobs = [{"scheduled_at": FAR_OFF}] * 10_001
    refused(team.post("/jobs/bulk", json={"jobs": jobs}), 422, "jobs", "10000")
    refused(team.post("/schedules/bulk", json={"schedules": jobs}), 422, "schedules", "10000")
    assert ok(team.post("/jobs/bulk", json={"queue_name": QUEUE, "jobs": jobs[1:]}))["success_count"] == 10_000


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_huge_request_is_refused_before_it_has_all_been_sent(untouched, is_chunked):
    with closing(http.client.HTTPConnection("127.0.0.1", untouched.base_url.port, timeout=60)) as connection:
        connection.putrequest("POST", "/api/v1/jobs")
        connection.putheader("Authorization", f"Bearer {untouched.key}")
        connection.putheader(*(("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", 1024 * MIB)))
        connection.endheaders()
        for _ in range(17 if is_chunked else 0):
            connection.send(b"%x\r\n%b\r\n" % (MIB, b" " * MIB))

        reply = connection.getresponse()

        assert reply.status == 413
        assert "TICKWHEEL_MAX_REQUEST_BYTES" in json.load(reply)["message"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_clients_that_send_everything_before_reading_still_see_the_413(untouched, is_chunked):
    def body():
        return (b" " * MIB for _ in range(40)) if is_chunked else b" " * 40 * MIB

    refused(untouched.post("/jobs", content=body()), 413, "TICKWHEEL_MAX_REQUEST_BYTES")
    # Unlike httpx, urllib asks for the connection to be closed after the reply.
    request = urllib.request.Request(f"{untouched.base_url}jobs", body(), {"Authorization": f"Bearer {untouched.key}"})
    with pytest.raises(urllib.error.HTTPError) as raised:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
    assert json.load(raised.value)["code"] == "PAYLOAD_TOO_LARGE"


def test_the_number_of_queues_is_limited(new_cluster):
    cluster = new_cluster(max_queues=2)
    cluster.start(cluster.planner())
    for name in ("a", "b", "a"):
        cluster.submit("noop", queue_name=name)

    for path, body in [("/jobs", {}), ("/schedules", {"name": "s", "every_seconds": 60})]:
        refused(cluster.api.post(path, json={"queue_name": "c", **body}), 422, "TICKWHEEL_MAX_QUEUES")
