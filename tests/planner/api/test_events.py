"""Streams of live events, and waits that an ending wakes."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.cli.conftest import Terminal
from tests.harness import ADMIN_KEY, PATIENCE, wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, Team, ok, refused
from tickwheel import AsyncClient, Client, Unauthorized, WaitTimeout, Workflow
from tickwheel.client.address import find_address
from tickwheel.client.planner import Planner
from tickwheel.client.polling import poll
from tickwheel.replies import Reply
from tickwheel_cli.local import free_port

LATER = {"type": "x", "queue_name": QUEUE, "scheduled_at": FAR_OFF}


@pytest.fixture
def client(team):
    with Client(team.cluster.url, team.key) as client:
        yield client


def websocket(url, key, **options):
    return connect(f"{url.replace('http', 'ws')}/api/v1/ws?token={key}", proxy=None, open_timeout=PATIENCE, **options)


def test_a_stream_has_its_own_tenants_events_and_only_those_that_it_asks_for(team, client):
    with Team(team.cluster) as stranger, Client(team.cluster.url, stranger.key) as other, ExitStack() as stack:
        theirs, everything = stack.enter_context(other.events()), stack.enter_context(client.events())
        of_queue = stack.enter_context(client.events(queue_name=QUEUE))
        id = client.submit("echo", 1)
        assert client.result(id) is not None
        events = list(islice(everything, 5))
        flow = Workflow("flow")
        flow.add("a", "x", queue_name=QUEUE, scheduled_at=FAR_OFF)
        workflow_id = client.submit_workflow(flow)
        of_workflow = stack.enter_context(client.events(workflow_id=workflow_id))
        client.cancel_workflow(workflow_id)
        own = stranger.submit(scheduled_at=FAR_OFF)

        assert [(each.type, each.data["job_id"], each.data["status"]) for each in events] == [
            ("job.created", id, "scheduled"),
            ("job.status", id, "pending"),
            ("job.status", id, "processing"),
            ("job.completed", id, "completed"),
            ("job.status", id, "completed"),
        ]
        assert next(of_queue).data["workflow_id"] == workflow_id
        assert "workflow.cancelled" in (each.type for each in of_workflow)
        assert next(theirs).data["job_id"] == own
        # Another tenant's id opens no door to its events.
        assert next(stack.enter_context(other.events(last_event_id=events[0].id))).data["job_id"] == own
    refused(team.get("/events", headers={"Last-Event-ID": "7"}), 422, "Last-Event-ID")
    refused(team.get("/events/jobs/" + own), 404)
    refused(team.get("/events", headers={"Authorization": f"Bearer {team.new_key('worker')['key']}"}), 403)


async def test_a_revoked_key_ends_its_streams(team):
    key, url = team.new_key("read"), team.cluster.url
    token = ok(team.post("/auth/login", json={"api_key": key["key"]}))["access_token"]
    async with AsyncClient(url, key["key"]) as client, client.events() as events:
        with websocket(url, token) as over_websocket:
            id = team.submit(scheduled_at=FAR_OFF, key="a\u2028b")
            assert (await anext(events)).data.items() >= {"job_id": id, "key": "a\u2028b"}.items()
            over_websocket.send("not JSON")
            assert "VALIDATION_ERROR" in (json.loads(each)["data"].get("code") for each in over_websocket)
            ok(team.cluster.api.delete(f"/tenants/{team.name}/api-keys/{key['id']}"), 204)

            with pytest.raises(Unauthorized, match="revoked"):
                await anext(events)
            with pytest.raises(ConnectionClosed, match="1008"):
                list(over_websocket)
    for bad, status in ((token, "401"), (team.new_key("worker")["key"], "403")):
        with pytest.raises(InvalidStatus, match=status), websocket(url, bad):
            pass
    assert token not in team.cluster.named("planner")[0].log


def test_resuming_elsewhere_slow_readers_and_shutdown_with_no_executor(new_cluster, endpoint):
    cluster = new_cluster(http_timeout_seconds=6, webhook_hosts="127.0.0.1")
    first, second, _ = cluster.start(cluster.planner(), cluster.planner(), cluster.dispatcher())
    with Client(first.url, ADMIN_KEY) as client, Client(second.url, ADMIN_KEY) as elsewhere, ExitStack() as stack:
        with client.events() as events:
            ids = client.submit_many([LATER] * 450)
            seen = list(islice(events, 205))
        ids.append(client.submit(**LATER, completion_webhook=f"{endpoint.url}/done"))
        resumed = stack.enter_context(elsewhere.events(last_event_id=seen[-1].id))
        seen += islice(resumed, 451 - 205)
        assert sorted(each.data["job_id"] for each in seen) == sorted(ids)

        topic, at, offset, place = seen[0].id.split("-")
        for stale in (f"{topic}-{int(at) - 400}-{offset}-{place}", f"{topic}-{at}-999999-0", f"000000-{at}-0-0"):
            with elsewhere.events(last_event_id=stale) as late:
                assert next(late).type == "reset"
        client.cancel(ids[-1])
        assert endpoint.wait("/done")[0].json["event"] == "job.cancelled"

        def stall(planner, head):
            stack.enter_context(reader := socket.socket())
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            reader.connect(("127.0.0.1", planner.port))
            reader.sendall(f"{head}\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n\r\n".encode())
            assert reader.recv(12) in (b"HTTP/1.1 200", b"HTTP/1.1 101")

        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
        stall(first, "GET /api/v1/events HTTP/1.1")
        stall(first, f"GET /api/v1/ws HTTP/1.1\r\n{upgrade}{'A' * 22}==")
        # Their events are more than the kernel will hold for a socket.
        client.submit_many([LATER | {"type": "☃" * 255}] * 5000)
        wait_for(lambda: first.metric("tickwheel_event_streams_dropped_total") == 2)
        wait_for(lambda: first.metric("tickwheel_event_streams") == 0)

        stall(first, f"GET /api/v1/events HTTP/1.1\r\nLast-Event-ID: {seen[0].id}")
        stack.enter_context(websocket(first.url, ADMIN_KEY))
        stack.enter_context(client.events(queue_name="quiet"))
        first.stop()
    assert "graceful shutdown exceeded" not in first.log and '"level":"error"' not in first.log + second.log


def test_a_wait_is_held_and_woken_while_kafka_is_away(new_cluster):
    cluster = new_cluster(kafka_bootstrap=f"127.0.0.1:{free_port()}")
    cluster.start(cluster.planner())
    with Client(cluster.url, ADMIN_KEY) as client, ThreadPoolExecutor() as threads:
        id, requests = client.submit(**LATER), []
        client._pool().event_hooks["request"].append(requests.append)
        with pytest.raises(WaitTimeout, match="still scheduled"):
            client.wait(id, timeout=0.3)
        assert len(requests) <= 3

        requests.clear()
        waiting = threads.submit(client.wait, id)
        wait_for(lambda: len(requests) == 2)
        ok(cluster.api.delete(f"/jobs/{id}"), 204)
        assert (waiting.result(PATIENCE).status, len(requests)) == ("cancelled", 2)


class Polled(Reply):
    status: str


def test_a_wait_polls_a_planner_that_does_not_hold_requests():
    steps = poll(Planner(find_address("http://127.0.0.1:1", "unused"), 30, 0), Polled, "/jobs/1", "it", None)
    step, pauses = next(steps), []
    while len(pauses) < 12:
        if isinstance(step, httpx.Request):
            assert not step.url.query
            step = steps.send(httpx.Response(200, json={"status": "pending"}))
        else:
            pauses.append(step)
            step = next(steps)
    assert (pauses[0], pauses[-1]) == (0.01, 0.5)


def test_the_command_prints_events_until_its_key_is_revoked(team):
    key, planner = team.new_key("read"), team.cluster.named("planner")[0]
    wait_for(lambda: planner.metric("tickwheel_event_streams") == 0)
    with team.stream("GET", "/events") as witness, ThreadPoolExecutor() as threads:
        printing = threads.submit(Terminal(team.cluster.url, key["key"]), "events", "--queue", QUEUE, exits=1)
        wait_for(lambda: planner.metric("tickwheel_event_streams") == 2)
        id = team.submit(scheduled_at=FAR_OFF, type="mail")
        assert any(id in line for line in witness.iter_lines())
        ok(team.cluster.api.delete(f"/tenants/{team.name}/api-keys/{key['id']}"), 204)

        assert f"job.created job_id={id} job_type=mail" in printing.result(PATIENCE)
