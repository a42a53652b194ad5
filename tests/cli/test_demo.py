import signal
import subprocess
import sys

from tests.harness import wait_for


def test_the_demo_runs_its_jobs_outlives_a_planner_and_stops_cleanly(new_cluster):
    cluster = new_cluster(shards=1, partitions=1)
    planner, *_ = cluster.start(
        cluster.planner(), cluster.dispatcher(), cluster.executor(app="tickwheel_cli.demo.app:app")
    )
    planner.kill()
    with subprocess.Popen(
        [sys.executable, "-m", "tickwheel_cli.demo"], env=cluster.env, stdout=subprocess.PIPE
    ) as demo:
        try:
            assert b"will try again" in demo.stdout.readline()
            cluster.start(planner)
            assert any(b"scheduled" in line for line in demo.stdout)
            for kind in ("charge", "check-stock"):
                query = {"job_type": kind, "status": "completed"}
                wait_for(lambda query=query: cluster.api.get("/jobs", params=query).json())
        finally:
            demo.send_signal(signal.SIGTERM)

    assert demo.returncode == 0
    assert cluster.stats()["deadletter"] == 0
