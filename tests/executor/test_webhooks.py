"""Webhooks from a config file, sent by a real executor to a server on loopback."""

import json
import socket
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from standardwebhooks import Webhook

from tests.executor.helpers import NO_WAIT, attempts, running_tenant, seconds_between, write_config
from tests.harness import wait_for
from tickwheel.errors import SetupError
from tickwheel_executor.runners.webhook import _make_signer, retry_after_seconds

SECRET = "whsec_c2lnbmluZyBzZWNyZXQgZm9yIHRlc3Rz"


class Receiver(BaseHTTPRequestHandler):
    """Answers as the payload says."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        wanted = json.loads(body)
        if wanted.get("hang"):
            self.rfile.read(1)
            return
        self.send_response(wanted.get("status", 200))
        for name, value in wanted.get("headers", {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(f"reply to {self.path}".encode())
        with suppress(OSError):
            for _ in range(wanted.get("megabytes", 0)):
                self.wfile.write(b"x" * 1_000_000)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def cluster(cluster_without_executors, tmp_path_factory, receiver):
    directory, host = tmp_path_factory.mktemp("webhooks"), f"127.0.0.1:{receiver.server_port}"
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        handlers = {
            "signed": {"url": f"http://{host}/hook", "secret_env": "HOOK_SECRET"},
            "通知": {"url": f"http://{host}/hook"},
            "private": {"url": f"http://robot:hunter2@{host}/hook?token=t0ps3cret"},
            "tokened": {"url": f"http://{host}/hooks/SECRETTOKEN123"},
            "away": {"url": f"http://robot:hunter2@127.0.0.1:{not_listening.getsockname()[1]}/?token=t0ps3cret"},
            "proxied": {"url": "http://hooks.invalid/hook"},
        }
        config = write_config(directory, handlers)
        env = {"HOOK_SECRET": SECRET, "http_proxy": f"http://{host}", "no_proxy": "10.0.0.0/8,fd00::/8"}
        with running_tenant(cluster_without_executors, directory, "--config", config, env=env) as running:
            yield running


def requests_of(receiver, id):
    return [request for request in receiver.requests if request.headers["webhook-id"] == id]


def test_the_payload_is_posted_with_a_signature_that_the_standard_library_accepts(cluster, receiver):
    job = cluster.wait(cluster.submit("signed", {"status": 202, "text": "é"}))

    [request] = requests_of(receiver, job["id"])
    assert Webhook(SECRET).verify(request.body, dict(request.headers)) == {"status": 202, "text": "é"}
    assert (request.headers["Idempotency-Key"], request.headers["Content-Type"]) == (job["id"], "application/json")
    assert job["result"] == {"status_code": 202, "body": "reply to /hook"}


def test_users_text_is_escaped_in_headers(cluster, receiver):
    job = cluster.wait(cluster.submit("通知", {}, idempotency_key=" 注文:100% "))

    [request] = requests_of(receiver, job["id"])
    assert request.headers["Idempotency-Key"] == "%20%E6%B3%A8%E6%96%87:100%25%20"
    assert unquote(request.headers["Tickwheel-Type"]) == "通知"
    assert "webhook-signature" not in request.headers


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_trouble_is_retried_with_the_same_idempotency_key_and_no_cookie(cluster, receiver, status):
    payload = {"status": status, "headers": {"Set-Cookie": "visitor=1"}}
    job = cluster.wait(cluster.submit("signed", payload, max_retries=1, backoff=NO_WAIT))

    sent = [request.headers for request in requests_of(receiver, job["id"])]
    assert [(each["Tickwheel-Attempt"], each["Idempotency-Key"], each["Cookie"]) for each in sent] == [
        ("1", job["id"], None),
        ("2", job["id"], None),
    ]
    assert f"answered {status}" in job["last_error"]


@pytest.mark.parametrize("status", [301, 307, 400, 404, 410])
def test_a_refusal_or_redirect_is_dead_lettered_at_once_and_not_followed(cluster, receiver, status):
    job = cluster.wait(cluster.submit("signed", {"status": status, "headers": {"Location": "/elsewhere"}}))

    assert (job["status"], job["attempt"]) == ("deadletter", 1)
    assert [request.path for request in requests_of(receiver, job["id"])] == ["/hook"]
    assert attempts(cluster, job["id"])[0]["output"] == "reply to /hook"


def test_retry_after_sets_the_time_of_the_next_attempt(cluster):
    id = cluster.submit("signed", {"status": 429, "headers": {"Retry-After": "7200"}}, backoff=NO_WAIT)

    job = wait_for(lambda: (job := cluster.job(id))["retry_count"] and job)

    assert seconds_between(attempts(cluster, id)[0]["finished_at"], job["next_attempt_at"]) == pytest.approx(
        7200, abs=1
    )


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Mon, 04 Jan 2027 09:01:30 GMT", 90),
        ("Mon Jan  4 09:01:30 2027", 90),
        ("Sun, 03 Jan 2027 09:00:00 GMT", 0),
        ("9" * 400, 30 * 86_400),
        ("", None),
        ("-5", None),
        ("nan", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert retry_after_seconds(header, datetime(2027, 1, 4, 9, tzinfo=UTC)) == seconds


def test_only_the_start_of_a_long_reply_is_read(cluster):
    assert len(cluster.wait(cluster.submit("signed", {"megabytes": 50}))["result"]["body"]) == 8192


def test_a_server_that_never_answers_is_cut_off_by_the_jobs_timeout(cluster):
    job = cluster.wait(cluster.submit("signed", {"hang": True}, timeout_seconds=0.2, max_retries=0))

    assert job["last_error"] == "timed out after 0.2 s"


def test_a_network_error_is_retried_and_no_secret_reaches_a_job_or_the_log(cluster, receiver):
    away = cluster.wait(cluster.submit("away", {}, max_retries=1, backoff=NO_WAIT))
    refused = cluster.wait(cluster.submit("private", {"status": 404}))

    assert away["attempt"] == 2 and "did not answer: ConnectError" in away["last_error"]
    [request] = requests_of(receiver, refused["id"])
    assert (request.path, request.headers["Authorization"]) == ("/hook?token=t0ps3cret", "Basic cm9ib3Q6aHVudGVyMg==")
    log = cluster.named("executor")[0].log
    told = json.dumps([[job, attempts(cluster, job["id"])] for job in (away, refused)]) + log
    assert "did not answer" in log
    assert not [secret for secret in ("hunter2", "t0ps3cret", SECRET) if secret in told]


def test_a_token_in_the_path_is_kept_out_of_a_reply_that_repeats_it(cluster):
    body = cluster.wait(cluster.submit("tokened", {}))["result"]["body"]
    assert body.startswith("reply to /hooks/") and "SECRETTOKEN" not in body


def test_the_environments_proxy_is_used_although_no_proxy_has_ranges(cluster):
    assert cluster.wait(cluster.submit("proxied", {}))["result"]["body"] == "reply to http://hooks.invalid/hook"


@pytest.mark.parametrize("secret", ["my-secret-password!", "whsec_ab_cd-ef", "abcd=efgh", "abcde", "whsec_", "abcdé"])
def test_a_secret_that_is_not_base64_is_refused(monkeypatch, secret):
    monkeypatch.setenv("HOOK_SECRET", secret)
    with pytest.raises(SetupError, match=r"HOOK_SECRET.*must be base64"):
        _make_signer("notify", "HOOK_SECRET")


@pytest.mark.parametrize("secret", ["c2VjcmV0IQ==", "c2VjcmV0IQ", "whsec_c2VjcmV0IQ==", "c2Vj\ncmV0IQ==\n"])
def test_a_secret_may_be_unpadded_or_wrapped(monkeypatch, secret):
    monkeypatch.setenv("HOOK_SECRET", secret)
    message = ("id", datetime.now(UTC), "{}")
    assert _make_signer("notify", "HOOK_SECRET").sign(*message) == Webhook(b"secret!").sign(*message)
