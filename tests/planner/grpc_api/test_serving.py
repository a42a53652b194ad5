"""Starting and stopping a planner that serves gRPC."""

import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.harness import ADMIN_KEY, wait_for
from tests.planner.api.team import QUEUE
from tests.planner.grpc_api.wire import ORDER, Wire, lease_of, new_channel, refusal
from tickwheel_cli.commands.planner import planner
from tickwheel_cli.commands.up import up
from tickwheel_cli.local import free_port


@pytest.mark.parametrize("command", [planner, up])
def test_the_flag_needs_the_extra_and_a_port_of_its_own(command, monkeypatch):
    port = free_port()
    assert "a port of its own" in CliRunner().invoke(command, f"--port {port} --grpc-port {port}").output
    monkeypatch.setitem(sys.modules, "grpc", None)
    assert "pip install '.[grpc]'" in str(CliRunner().invoke(command, f"--grpc-port {port}").exception)


def test_a_planner_imports_no_grpc_unless_asked():
    code = "import sys, tickwheel_planner.service; sys.exit(any(name.startswith('grpc') for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_processes_share_the_port_and_a_stop_leaves_workers_their_jobs(new_cluster):
    cluster = new_cluster()
    planners, _ = cluster.start(cluster.grpc_planner("--processes", 2), cluster.dispatcher())
    with new_channel(cluster.grpc_address) as channel:
        wire = Wire(channel, ADMIN_KEY)
        id, both_ways = wire.Enqueue(queue_name=QUEUE).job_id, wire.ProcessJobs()
        both_ways.send(dequeue=ORDER | {"max_jobs": 5, "lease_duration_secs": 3600})
        [job] = both_ways.jobs(1)
        one_way = wire.StreamJobs(**ORDER)
        one_way.initial_metadata()
        assert (planners.log.count("serves gRPC"), planners.metric("tickwheel_grpc_streams")) == (2, 2)
        rival = cluster.planner("--processes", 2, "--grpc-port", cluster.grpc_address.partition(":")[2])
        rival.start()
        wait_for(lambda: not rival.running)
        assert "choose another with --grpc-port" in rival.log

        planners.signal(signal.SIGTERM)
        for stream in (both_ways, one_way):
            status, message = refusal(iter, stream)
            assert (status, "the planner is stopping" in message) == ("UNAVAILABLE", True)
    wait_for(lambda: not planners.running)
    assert (planners.returncode, "Traceback" in planners.log) == (0, False)

    cluster.start(cluster.grpc_planner())
    with new_channel(cluster.grpc_address) as channel:
        wire = Wire(channel, ADMIN_KEY)
        assert wire.Complete(**lease_of(job)).success
        assert wire.GetJob(job_id=id).job.attempt == 1
