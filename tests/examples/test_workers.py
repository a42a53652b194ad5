"""The workers in examples/workers, run as a user would."""

import os
import signal
from datetime import datetime
from pathlib import Path

import pytest

from tests.harness import SHORT_LEASE, wait_for
from tests.planner.api.team import QUEUE, ok
from tickwheel_cli.local import Child

EXAMPLES = Path(__file__).parents[2] / "examples" / "workers"


@pytest.fixture(params=["worker.sh", "worker.mjs", "grpc/worker.mjs"])
def worker(request, program, team, tmp_path):
    is_shell = request.param.endswith(".sh")
    directories = [str(program(name).parent) for name in ("curl", "jq") if is_shell]
    env = {
        "PATH": os.pathsep.join([*directories, os.environ["PATH"]]),
        "TMPDIR": str(tmp_path),
        "TICKWHEEL_URL": team.cluster.url,
        "TICKWHEEL_GRPC_ADDRESS": team.cluster.grpc_address,
        "TICKWHEEL_API_KEY": team.new_key("worker")["key"],
        "LEASE_SECONDS": str(SHORT_LEASE),
        "CONCURRENCY": "1",
    }
    command = ["/bin/sh" if is_shell else program("node"), EXAMPLES / request.param, QUEUE]
    child = Child(request.param, command, env=env, log_path=tmp_path / "worker.log")
    child.start()
    yield child
    child.kill()
    print(child.log_tail())


def test_a_worker_completes_fails_obeys_a_cancel_and_finishes_its_job_before_stopping(team, worker):
    greeting = team.submit(type="greet", payload={"name": 'Zoë "$HOME"'})
    unknown = team.submit(type="unknown", max_retries=0)
    assert team.wait(greeting, "completed")["result"] == {"greeting": 'Hello, Zoë "$HOME"'}
    assert "no handler for unknown" in team.wait(unknown, "deadletter")["last_error"]

    endless = team.submit(type="sleep", payload={"seconds": 600})
    team.wait(endless, "processing")
    ok(team.delete(f"/jobs/{endless}", params={"force": True}), 204)
    team.wait(endless, "cancelled")

    longer_than_a_lease = team.submit(type="sleep", payload={"seconds": SHORT_LEASE + 0.5})
    team.wait(longer_than_a_lease, "processing")
    worker.signal(signal.SIGTERM)
    wait_for(lambda: not worker.running)
    job = team.read(f"/jobs/{longer_than_a_lease}")
    assert (job["status"], job["attempt"], worker.returncode) == ("completed", 1, 0)
    ran_for = datetime.fromisoformat(job["completed_at"]) - datetime.fromisoformat(job["started_at"])
    assert ran_for.total_seconds() > SHORT_LEASE
