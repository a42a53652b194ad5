"""Draining, and executors that know different types."""

import os
import signal

from tests.harness import PATIENCE, wait_for
from tests.pipeline.helpers import starts, wait_until_completed, wait_until_partitions_are_shared

NEW_APP = """
from tests.harness.app import app, note

@app.handler("brand-new")
async def brand_new(job):
    note(job)

app.schedule("declared", type="noop", cron_expression="0 9 1 1 *")
"""

# Stands in for a C library whose exit handler is slow: the process lives on after the interpreter has shut down.
SLOW_EXIT = """
import ctypes
import sys

libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(1_500_000), None)
print("the exit will be slow", file=sys.stderr)
"""


def test_no_thread_of_a_stopped_service_runs_into_the_interpreter_after_it_has_gone(new_cluster):
    cluster = new_cluster()
    (cluster.directory / "sitecustomize.py").write_text(SLOW_EXIT)
    env = {"PYTHONPATH": f"{cluster.directory}{os.pathsep}{cluster.env['PYTHONPATH']}"}
    services = cluster.start(cluster.planner(env=env), cluster.dispatcher(env=env), cluster.executor(env=env))
    cluster.wait(cluster.submit("noop"))

    for service in services:
        service.signal(signal.SIGTERM)

    statuses = {service.name: service.wait(PATIENCE) for service in services}
    assert statuses == {"planner": 0, "dispatcher": 0, "executor": 0}
    assert all("the exit will be slow" in service.log for service in services)
    assert not [service.log for service in services if "Traceback" in service.log]


def test_a_drain_lets_short_jobs_finish_and_moves_long_ones_at_no_cost(tenant_cluster):
    cluster = tenant_cluster
    old = cluster.executor("--drain-seconds", 5, "--lease-seconds", 600)
    cluster.start(old)
    short = cluster.submit("hold", "short")
    long = [cluster.submit(type, payload, max_retries=0) for type, payload in (("hold", "long"), ("stubborn", 600))]
    wait_for(lambda: len(cluster.ledger()) == 3)
    [new] = cluster.start(cluster.executor())

    old.signal(signal.SIGTERM)
    wait_for(lambda: not old.is_ready())
    (cluster.directory / "short").touch()
    assert old.wait(PATIENCE) == 0

    assert cluster.job(short)["status"] == "completed"
    (cluster.directory / "long").touch()
    for job in map(cluster.wait, long):
        assert (job["status"], job["attempt"], job["retry_count"], job["lost_leases"]) == ("completed", 2, 0, 0)
        assert [note.pid for note in starts(cluster, job["id"])] == [old.pid, new.pid]


def test_a_type_runs_on_the_executor_that_knows_it_and_one_that_none_knows_stays_parked(tenant_cluster):
    cluster = tenant_cluster
    (cluster.directory / "new_app.py").write_text(NEW_APP)
    *_, new = cluster.start(cluster.executor(), cluster.executor(app="new_app:app"))
    wait_until_partitions_are_shared(cluster, 2)

    reply = cluster.api.post("/jobs", json={"type": "nobody-knows"}).json()
    assert "knows the type 'nobody-knows'" in reply["warnings"][0]
    unknown = reply["id"]
    cluster.submit_many([{"type": "brand-new", "max_retries": 0}] * 40)
    wait_until_completed(cluster, 40)

    assert {(note.pid, note.attempt) for note in cluster.ledger()} == {(new.pid, 1)}
    job = wait_for(lambda: (job := cluster.job(unknown))["reason"] and job)
    assert job["status"] == "pending"
    assert job["reason"] == "parked until an executor that knows the type 'nobody-knows' takes it"
    assert cluster.api.get("/schedules/declared").json()["owner"] == "tests"
