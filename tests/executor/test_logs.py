"""Logs and progress of every kind of handler, in a real executor."""

import json
import socket
import threading
from http.server import ThreadingHTTPServer

import pytest

from tests.cli.conftest import Terminal
from tests.executor.helpers import NO_WAIT, force_cancel, running_tenant, write_config
from tests.executor.test_webhooks import Receiver
from tests.harness import wait_for

APP = "tests.executor.logging_app:app"
HOSTILE = r"\033]0;title\007\033[2J\rover"
HANDLERS = {
    "talks": {
        "shell": r"echo out; echo err >&2; echo '::progress 0.25 a quarter'; echo '::progress 40 wrong'; "
        r"printf 'dos\r\n\n\303'; while [ ! -e release-$TICKWHEEL_JOB_ID ]; do sleep 0.02; done; "
        r"printf '\251\377\n::progress 1\nunended'; exit 3"
    },
    "floods": {"shell": "seq 1000000"},
    "hostile": {"shell": f"printf '{HOSTILE}\\n::progress .5 {HOSTILE}'"},
}


@pytest.fixture(scope="module")
def cluster(cluster_without_executors, tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    config = write_config(directory, HANDLERS)
    with running_tenant(cluster_without_executors, directory, "--app", APP, "--config", config) as running:
        yield running


@pytest.fixture
def cli(cluster):
    return Terminal(cluster.url, cluster.api.headers["Authorization"].removeprefix("Bearer "))


def lines(cluster, id):
    return cluster.api.get(f"/jobs/{id}/logs").raise_for_status().json()


def messages(cluster, id):
    return [line["message"] for line in lines(cluster, id)]


def release(cluster, id):
    (cluster.directory / f"release-{id}").touch()


def test_jobs_that_run_together_each_keep_their_own_lines_and_the_output_names_them(cluster):
    kinds = ["async", "thread"] * 25 + ["process"]
    ids = cluster.submit_many({"type": f"chatter.{kind}"} for kind in kinds)

    for id, kind in zip(ids, kinds, strict=True):
        assert cluster.wait(id)["progress"] == {"fraction": 1, "message": id}
        places = ["handler", "step", "task", "thread", *(["pool"] if kind == "async" else [])]
        assert messages(cluster, id) == [f"{id} {place}" for place in places]
    printed = [json.loads(line) for line in cluster.named("executor")[0].log.splitlines() if ' handler"' in line]
    about = {line["message"]: (line["job_id"], line["type"], line["attempt"]) for line in printed}
    assert about == {f"{id} handler": (id, f"chatter.{kind}", 1) for id, kind in zip(ids, kinds, strict=True)}


@pytest.mark.parametrize("kind", ["thread", "process"])
def test_lines_and_progress_show_while_the_job_runs_and_outlast_a_failure_a_wait_and_a_cancel(cluster, kind):
    id = cluster.submit(f"stages.{kind}", backoff=NO_WAIT)

    assert wait_for(lambda: cluster.job(id)["progress"]) == {"fraction": 0.4, "message": "rendering"}
    assert messages(cluster, id) == ["attempt 1", "attempt 2", "attempt 3"]
    force_cancel(cluster, id)

    assert cluster.wait(id)["status"] == "cancelled"
    said = [(line["attempt"], line["level"]) for line in lines(cluster, id)]
    assert said == [(1, "info"), (2, "info"), (3, "info"), (3, "warning")]
    [failure] = [
        json.loads(line) for line in cluster.named("executor")[0].log.splitlines() if id in line and "not yet" in line
    ]
    assert (failure["job_id"], failure["type"], failure["attempt"]) == (id, f"stages.{kind}", 1)


def test_what_a_handler_logs_after_its_timeout_is_kept(cluster):
    job = cluster.wait(cluster.submit("hang", timeout_seconds=1, max_retries=0))
    assert (job["last_error"], messages(cluster, job["id"])) == ("timed out after 1 s", ["tidied"])


def test_a_workers_leftover_thread_and_forked_child_reach_no_log_and_its_crash_loses_no_line(cluster):
    first = cluster.wait(cluster.submit("haunt", True))
    second = cluster.wait(cluster.submit("haunt", False))
    crashed = cluster.wait(cluster.submit("crash", max_retries=0))

    assert first["result"] == second["result"]
    assert (messages(cluster, second["id"]), second["progress"]) == ([], None)
    assert (messages(cluster, crashed["id"]), crashed["progress"]) == (["last words"], None)


def test_a_commands_output_is_kept_line_by_line_and_can_report_progress(cluster):
    id = cluster.submit("talks", max_retries=0)
    early = ["out", "err", "::progress 40 wrong", "dos", ""]
    wait_for(lambda: messages(cluster, id) == early)
    assert cluster.job(id)["progress"] == {"fraction": 0.25, "message": "a quarter"}

    release(cluster, id)

    assert cluster.wait(id)["progress"] == {"fraction": 1, "message": None}
    assert messages(cluster, id) == [*early, "é\N{REPLACEMENT CHARACTER}", "unended"]


def test_a_flood_keeps_its_opening_and_its_end(cluster):
    found = lines(cluster, cluster.wait(cluster.submit("floods"))["id"])

    kept = [line for line in found if line["level"] == "info"]
    assert (kept[0]["message"], kept[-1]["message"]) == ("1", "1000000")
    assert all(line["message"] == str(line["number"]) for line in kept)
    assert 200_000 < sum(len(line["message"]) + 32 for line in kept) <= 262_144
    assert "TICKWHEEL_MAX_LOG_BYTES" in next(line for line in found if line not in kept)["message"]


def test_follow_goes_through_retries_and_waits_and_ends_with_the_job(cluster, cli, monkeypatch):
    id = cluster.submit("stages.thread", backoff=NO_WAIT)
    # The job goes on only once the command has seen it at work.
    pause = lambda _: cluster.job(id)["progress"] and release(cluster, id)  # noqa: E731
    monkeypatch.setattr("tickwheel_cli.commands.job_logs.time", type("Time", (), {"sleep": pause}))

    followed = cli.run("jobs", "logs", id, "--follow")

    shown = [line.split(" ", 1)[1] for line in followed.stdout.splitlines()]
    assert shown == ["#1 info    attempt 1", "#2 info    attempt 2", "#3 info    attempt 3", "#3 warning released"]
    assert followed.stderr == "progress: 40% rendering\ncompleted\n"
    assert cli("jobs", "logs", id) == followed.stdout
    assert [line["message"] for line in cli.json("jobs", "logs", id, "--tail", "1")] == ["released"]
    assert cli.json("jobs", "logs", id, "-f", "--tail", "1")["number"] == 4
    assert "there is no job" in cli("jobs", "logs", "nothing", "--follow", exits=1)


def test_no_line_or_progress_steers_the_terminal(cluster, cli):
    printed = cli("jobs", "logs", cluster.wait(cluster.submit("hostile"))["id"], "--follow")
    assert printed.replace("\n", "").isprintable() and printed.count(r"\x1b]0;title\x07\x1b[2J\rover") == 2


def test_an_app_with_its_own_logging_keeps_its_lines_and_a_webhook_never_logs_its_url(tenant_cluster):
    cluster = tenant_cluster
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server, socket.socket() as not_listening:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        not_listening.bind(("127.0.0.1", 0))
        host, away = f"127.0.0.1:{server.server_port}", f"127.0.0.1:{not_listening.getsockname()[1]}"
        hooks = {"hook": {"url": f"http://{host}/?token=t0ps3cret"}, "away": {"url": f"http://{away}/"}}
        config = write_config(cluster.directory, hooks)
        [executor] = cluster.start(cluster.executor("--config", config, app=APP, env={"LOGGING": "own"}))

        for id in [cluster.submit(f"chatter.{kind}") for kind in ("async", "process")]:
            assert messages(cluster, cluster.wait(id)["id"])[0] == f"{id} handler"
            assert id not in executor.log, "the app has asked that only warnings be printed"

        def ending(type, payload, **fields):
            sending, ended = lines(cluster, cluster.wait(cluster.submit(type, payload, max_retries=0, **fields))["id"])
            assert sending["message"] == f"sending the request to {host if type == 'hook' else away}"
            return f"{ended['level']}: {ended['message']}"

        assert ending("hook", {}) == f"info: the webhook at {host} answered 200 OK"
        assert ending("hook", {"status": 503}) == f"error: the webhook at {host} answered 503 Service Unavailable"
        assert ending("away", {}).startswith(f"error: the webhook at {away} did not answer: ConnectError")
        assert ending("hook", {"hang": True}, timeout_seconds=1).startswith("warning: the request was dropped")
        server.shutdown()
