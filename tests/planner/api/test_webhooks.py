"""Webhooks, as their receivers see them."""

import hmac
import json
import resource

import pytest
from standardwebhooks import Webhook as Verifier

from tests.cli.conftest import Terminal
from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, ok, refused
from tickwheel import Client
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE
from tickwheel.internal.webhooks.formats import encode_message
from tickwheel.internal.webhooks.sending import post
from tickwheel_dispatcher.webhook_sender import allow_many_sockets

SECRET = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cw=="
AGAIN_AT_ONCE = 503, {"Retry-After": 0}
MESSAGE = {"id": "evt_1", "event": "job.failed", "data": {"error": "<!channel> @everyone [a](b)"}}


@pytest.fixture
def client(team):
    with Client(team.cluster.url, team.key) as client:
        yield client


def cancel_one(team, **fields):
    id = team.submit(scheduled_at=FAR_OFF, **fields)
    ok(team.delete(f"/jobs/{id}"), 204)
    return id


def test_a_completion_webhook_is_signed_and_retried_and_its_secret_is_never_shown(team, endpoint):
    endpoint.answers["/done"] = [AGAIN_AT_ONCE]
    hook = {"completion_webhook": f"{endpoint.url}/done", "completion_webhook_secret": SECRET}
    id = team.submit(**hook)
    claimed = team.claim_one()
    ok(team.report(claimed, "complete", result={"rows": "três"}))

    first, second = endpoint.wait("/done", 2)
    message = Verifier(SECRET).verify(second.body, dict(second.headers))
    assert (message["event"], message["data"]["job_id"]) == ("job.completed", id)
    assert message["data"]["result"] == {"rows": "três"}
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == message["id"]
    signed = second.headers["X-Spooled-Timestamp"].encode() + b"." + second.body
    assert second.headers["X-Spooled-Signature"] == "sha256=" + hmac.digest(SECRET.encode(), signed, "sha256").hex()

    endpoint.answers["/moved"] = [(307, {"Location": f"{endpoint.url}/elsewhere"})]
    cancel_one(team, **hook | {"completion_webhook": f"{endpoint.url}/moved"})
    [dead] = wait_for(lambda: team.read("/jobs/dlq"))
    assert "redirects are not followed" in dead["last_error"] and "/elsewhere" not in endpoint.requests

    schedule = ok(team.post("/schedules", json={"name": "yearly", **YEARLY, **hook}), 201)
    assert team.read(f"/jobs/{id}")["completion_webhook"] == schedule["completion_webhook"] == f"{endpoint.url}/done"
    changed = [{"name": "yearly", **YEARLY, **hook, "completion_webhook_secret": SECRET + "2"}]
    shown = [claimed, schedule, ok(team.post("/schedules/apply", json={"schedules": changed, "owner": "me"}))]
    shown += [team.read(path) for path in ("/jobs", "/jobs/dlq", "/schedules")]
    shown += [team.read(f"/jobs/{dead['id']}/{part}") for part in ("history", "attempts", "explain")]
    shown += wait_for(lambda: (events := team.read("/audit", job_id=dead["id"])["events"]) and [events])
    shown += [service.log for service in team.cluster.services]
    assert SECRET.removeprefix("whsec_") not in json.dumps(shown)
    assert ok(team.put("/schedules/yearly", json={"completion_webhook": None}))["completion_webhook"] is None


async def test_a_host_that_is_not_listed_is_refused_at_the_submit_and_at_the_send(team, endpoint):
    url = endpoint.url.replace("127.0.0.1", "localhost")
    hook = {"completion_webhook": url}
    for path, body in {
        "/jobs": hook,
        "/workflows": {"name": "w", "jobs": [{"name": "a", **hook}]},
        "/schedules": {"name": "s", **YEARLY, **hook},
        "/outgoing-webhooks": {"name": "w", "url": url, "events": ["job.created"]},
    }.items():
        refused(team.post(path, json=body), 422, "'localhost' is not in TICKWHEEL_WEBHOOK_HOSTS")
    refused(team.post("/jobs", json={"completion_webhook_secret": "alone"}), 422, "without completion_webhook")
    assert "hunter2" not in str(
        refused(team.post("/jobs", json={"completion_webhook": "http://a:hunter2@127.0.0.1"}), 422)
    )

    answer = await post(Settings(webhook_hosts="127.0.0.1"), {"url": url}, MESSAGE, 1, 60)
    assert answer.is_final and "TICKWHEEL_WEBHOOK_HOSTS" in answer.error
    assert not endpoint.requests
    late = await post(Settings(webhook_hosts="localhost"), {"url": f"{url}/hang"}, MESSAGE, 1, 0.05)
    assert not late.is_final and "did not answer within" in late.error


def test_no_job_schedule_or_worker_may_use_the_queue_of_deliveries(team):
    queue = {"queue_name": DELIVERY_QUEUE}
    for path, body in {
        "/jobs": queue,
        "/workflows": {"name": "w", "jobs": [{"name": "a", **queue}]},
        "/schedules": {"name": "s", **YEARLY, **queue},
        "/jobs/claim": {"worker_id": "w", **queue},
        "/workers/register": {"hostname": "box", **queue},
    }.items():
        refused(team.post(path, json=body), 422, "only for the deliveries of webhooks")
    assert team.read("/queues") == []


def test_an_endpoint_that_hangs_delays_no_other(team, client, endpoint):
    slow = client.create_webhook("slow", f"{endpoint.url}/hang", "job.created")
    client.create_webhook("quick", f"{endpoint.url}/quick", "job.created")
    ids = client.submit_many([{"type": "x", "queue_name": QUEUE, "scheduled_at": FAR_OFF}] * 20)

    assert sorted(each.json["data"]["job_id"] for each in endpoint.wait("/quick", 20)) == sorted(ids)
    endpoint.wait("/hang", 8)
    assert team.read("/jobs/stats", queue_name=DELIVERY_QUEUE)["pending"] >= 1
    client.delete_webhook(slow.id)


def test_a_dispatcher_raises_the_usual_limit_on_open_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
        allow_many_sockets()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 1024
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_the_delivery_log_a_test_and_a_redelivery_from_the_command_line(team, client, endpoint):
    cli, path = Terminal(team.cluster.url, team.key), "/hooks/a-token-in-the-path"
    arguments = "ops", endpoint.url + path, "--event", "job.cancelled,queue.paused", "--secret", "-"
    id = cli("webhooks", "create", *arguments, stdin="plain text\n").strip()
    endpoint.answers[path] = [(500, {}), (410, {})]
    assert "answered 500" in cli("webhooks", "test", id, exits=1)
    cancel_one(team)

    [failed] = wait_for(lambda: client.webhook_deliveries(id, status="failed"))
    assert (failed.status_code, failed.attempts, failed.response_body) == (410, 1, "thanks for /hooks/***")
    assert (client.get_webhook(id).failure_count, client.get_webhook(id).last_status) == (1, "failed")
    cli("webhooks", "redeliver", id, failed.id)
    wait_for(lambda: client.webhook_deliveries(id, status="success"))
    assert client.redeliver(id, failed.id).delivery_id != failed.id
    for request in endpoint.wait(path, 4)[1:]:
        assert Verifier(b"plain text").verify(request.body, dict(request.headers)) == failed.payload
    assert client.get_webhook(id).failure_count == 0
    assert failed.id in cli("webhooks", "deliveries", id) and "plain text" not in cli("webhooks", "--json")

    assert not cli.json("webhooks", "edit", id, "--no-secret", "--format", "slack")["has_secret"]
    client.pause_queue(QUEUE, "a deploy")
    paused = endpoint.wait(path, 5)[4]
    assert "queue.paused" in paused.json["text"] and "webhook-signature" not in paused.headers
    cli("webhooks", "delete", id)
    assert client.list_webhooks() == []


def test_users_text_stays_text_in_a_chat():
    slack, discord, teams = (json.loads(encode_message(MESSAGE, each)) for each in ("slack", "discord", "teams"))
    assert "&lt;!channel&gt;" in slack["text"]
    assert "\\[a\\]" in discord["content"] and discord["allowed_mentions"] == {"parse": []}
    assert teams["sections"][0]["facts"][0]["value"].startswith("&lt;!channel")
