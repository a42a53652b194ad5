"""Large lists, and clients that stop sending or reading."""

import json
import socket
from contextlib import ExitStack

import pytest

from tests.harness import PATIENCE, Cluster, wait_for
from tests.planner.api.team import FAR_OFF, YEARLY, Team, ok, refused
from tickwheel import Client

MIB = 1024 * 1024
FOLLOWS = {"X-Follows-Cursor": "true"}


@pytest.fixture(scope="module")
def planner(redis_server, kafka, tmp_path_factory):
    """A whole reply may have 12.8 MB, and only one as large as that fits at a time."""
    limits = {"http_timeout_seconds": 9, "max_bytes_in_flight": 16 * MIB, "max_payload_bytes": 100_000}
    with Cluster(redis_server.url, kafka.bootstrap, tmp_path_factory.mktemp("cluster"), **limits) as running:
        running.start(running.planner())
        yield running


@pytest.fixture(scope="module")
def team(planner):
    """Has 70 jobs of 200 KB, whose ids are in `newest_first`."""
    with Team(planner) as team:
        job = {"payload": "x" * 99_000, "tags": ["x" * 99_000], "scheduled_at": FAR_OFF}
        made = ok(team.post("/jobs/bulk", json={"jobs": [job] * 70}))["succeeded"]
        team.newest_first = sorted((each["job_id"] for each in made), reverse=True)
        yield team


def open_request(stack, team, line, headers=""):
    connection = stack.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(PATIENCE)
    connection.connect(("127.0.0.1", team.base_url.port))
    connection.sendall(f"{line} HTTP/1.1\r\nAuthorization: Bearer {team.key}\r\n{headers}".encode())
    return connection


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(MIB), b""))


def test_a_page_is_cut_by_size_only_for_a_caller_that_follows_cursors(team, planner):
    short = team.get("/jobs", params={"limit": 100}, headers=FOLLOWS)
    assert 3 * MIB < len(short.content) < 4.1 * MIB and short.headers["X-Has-More"] == "true"
    with Client(planner.url, team.key) as client:
        assert [job.id for job in client.list_jobs()] == team.newest_first

    assert refused(team.get("/jobs", params={"limit": 65}), 422, "at most 64")["code"] == "REPLY_TOO_LARGE"
    refused(team.get("/jobs/status", params={"ids": ",".join(team.newest_first)}), 422, "at most 64")
    full = team.get("/jobs", params={"limit": 64})
    rest = team.ids("/jobs", cursor=full.headers["X-Next-Cursor"])
    assert [job["id"] for job in ok(full)] + rest == team.newest_first


def test_a_page_of_schedules_is_cut_by_size_too(planner):
    with Team(planner) as team, Client(planner.url, team.key) as client:
        large = {**YEARLY, "payload_template": "x" * 99_000, "metadata": {"a": "x" * 99_000}}
        client.put_schedules({"name": f"s{number}", **large} for number in range(25))
        assert len(ok(team.get("/schedules", headers=FOLLOWS))) < 25 == len(client.list_schedules())


def test_a_bulk_of_very_many_values_is_judged_entry_by_entry(planner):
    with Team(planner) as team:
        jobs = [{"payload": [{}] * 20_000, "scheduled_at": FAR_OFF}] * 20 + [{"payload": 2**64}]
        reply = ok(team.post("/jobs/bulk", json={"jobs": jobs}))
        assert (reply["success_count"], reply["failed"][0]["index"]) == (20, 20)
        assert team.read(f"/jobs/{reply['succeeded'][19]['job_id']}")["payload"] == jobs[0]["payload"]
        schedules = [{"name": f"s{number}", **YEARLY, "payload_template": [{}] * 20_000} for number in range(20)]
        assert ok(team.post("/schedules/bulk", json={"schedules": schedules}))["success_count"] == 20
        applied = ok(team.post("/schedules/apply", json={"schedules": schedules, "dry_run": True}))
        assert {each["action"] for each in applied["schedules"]} == {"unchanged"}
        refused(team.post("/jobs", json=dict.fromkeys(map(str, range(30_000)))), 422, "30,000 fields")


def test_stalled_clients_are_cut_off_and_hold_up_only_large_requests(team, planner):
    with ExitStack() as stack:
        reader = open_request(stack, team, "GET /api/v1/jobs?limit=60", "\r\n")
        assert reader.recv(12) == b"HTTP/1.1 200"
        upload = open_request(stack, team, "POST /api/v1/jobs", f"Content-Length: {3 * MIB}\r\n\r\n[")
        headless = open_request(stack, team, "GET /api/v1/jobs")
        crowded_out = open_request(stack, team, "POST /api/v1/jobs", f"Content-Length: {15 * MIB}\r\n\r\n")

        assert planner.services[0].is_ready()
        assert planner.job(planner.submit("medium", "x" * 99_000))["type"] == "medium"
        refusal = read_to_end(crowded_out)
        assert refusal.startswith(b"HTTP/1.1 503") and b"TICKWHEEL_MAX_BYTES_IN_FLIGHT" in refusal
        for connection in (upload, headless):
            head, _, body = read_to_end(connection).partition(b"\r\n\r\n")
            assert (head[:12], json.loads(body)["code"]) == (b"HTTP/1.1 408", "REQUEST_TIMEOUT")
        wait_for(lambda: reader.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))

    # All the room has come back.
    assert ok(team.post("/jobs/bulk", content=b'{"jobs": []}'.ljust(16 * MIB)))["total"] == 0


def test_endless_headers_are_refused(team):
    with ExitStack() as stack:
        start = "GET /api/v1/jobs"
        connection = open_request(stack, team, start, "X-Long: ".ljust(256 * 1024 - len(start), "x"))
        assert connection.recv(12) == b"HTTP/1.1 431"
