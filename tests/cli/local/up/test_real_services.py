"""`tickwheel up` with the real services and its own servers, as a newcomer runs it."""

import os
import signal
import sys

import psutil
import pytest
from click.testing import CliRunner
from redis import Redis

from tests.harness import PATIENCE, wait_for
from tests.planner.grpc_api.wire import Wire, new_channel
from tickwheel import Client, NotFound
from tickwheel.internal.runtime.discovery import running_up
from tickwheel_cli.local import Child, free_port
from tickwheel_cli.main import tickwheel

MY_APP = """
from tickwheel import App

app = App(name="mine")
app.schedule("by-cron", type="greet", cron_expression="* * * * * *", payload_template="cron")
app.schedule("by-interval", type="greet", every_seconds=1, payload_template="interval")

@app.handler("greet")
def greet(job):
    return f"hello, {job.payload}"
"""


def run(*arguments):
    return CliRunner().invoke(tickwheel, arguments)


@pytest.mark.heavy
def test_up_runs_a_users_handler_restarts_a_dead_child_and_keeps_rebuilds_and_restores_its_data(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path / "state"))
    backup = str(tmp_path / "backup.jsonl")
    (tmp_path / "myapp.py").write_text(MY_APP)
    command = [sys.executable, "-m", "tickwheel_cli", "up", "--app", "myapp:app", "--port", str(free_port())]
    command += ["--grpc-port", str(grpc_port := free_port())]
    up = Child("up", command, env=os.environ, cwd=tmp_path, log_path=tmp_path / "up.log")
    try:
        up.start()
        up.wait_until(running_up, 120)
        with new_channel(f"127.0.0.1:{grpc_port}") as channel:
            by_grpc = Wire(channel, running_up().api_key).Enqueue(fields_json='{"type": "greet", "payload": "gRPC"}')
        with Client() as client:
            assert client.wait(by_grpc.job_id, timeout=PATIENCE).result == "hello, gRPC"
            assert client.wait(client.submit("greet", "later", delay=0.5), timeout=PATIENCE).result == "hello, later"
            for name in ("by-cron", "by-interval"):
                wait_for(lambda name=name: any(run.status == "completed" for run in client.schedule_history(name)))

            children = psutil.Process(up.pid).children(recursive=True)
            next(child for child in children if "dispatcher" in child.cmdline()).kill()
            assert client.wait(client.submit("greet", "again"), timeout=PATIENCE).status == "completed"
            tomorrow = client.submit("greet", "tomorrow", delay=86_400)

        children = psutil.Process(up.pid).children(recursive=True)
        up.signal(signal.SIGTERM)
        assert up.wait(PATIENCE) == 0
        assert psutil.wait_procs(children, timeout=PATIENCE)[1] == []

        up.env = {**os.environ, "TICKWHEEL_JOURNAL": "1"}
        up.start()
        up.wait_until(running_up, 120)
        with Client() as client:
            assert client.get(tomorrow).status == "scheduled"
            wait_for(lambda: "it is complete" in run("doctor").stdout)
            assert run("backup", backup).exit_code == 0
            after_backup = client.submit("greet", "after the backup", delay=86_400)

            Redis.from_url(running_up().redis_url).flushall()
            wait_for(lambda: "Rebuilt 16 of 16 shards" in up.log_tail(200))
            assert [client.get(id).status for id in (tomorrow, after_backup)] == ["scheduled"] * 2

            refusal = run("restore", backup).stderr
            assert "--replace" in refusal
            assert "stop its services" not in refusal
            assert "Restored" in run("restore", backup, "--replace").stdout
            assert client.wait(client.submit("greet", "restored"), timeout=PATIENCE).status == "completed"
            assert client.get(tomorrow).status == "scheduled"
            with pytest.raises(NotFound):
                client.get(after_backup)
    finally:
        up.kill()
        print(up.log_tail(50))
