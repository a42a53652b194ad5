"""When commands and worker processes must die, and when they must not. Every test covers one of each."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.executor.helpers import APP, STUBBORN, attempts, is_alive, noted, pids_of, running_tenant, write_config
from tests.harness import PATIENCE, SHORT_LEASE, TIME_TO_START, wait_for
from tickwheel_executor.runners import guard_main


@pytest.fixture(scope="module")
def cluster(cluster_without_executors, tmp_path_factory):
    with running_tenant(cluster_without_executors, tmp_path_factory.mktemp("guarded")) as running:
        yield running


@pytest.fixture
def queue(request):
    """Jobs that one test leaves behind must not reach the executor of the next."""
    return request.node.name[:90]


@pytest.fixture
def executor(cluster, queue):
    config = write_config(cluster.directory, {"stubborn.command": STUBBORN})
    arguments = ["--config", config, "--queue", queue, "--lease-seconds", SHORT_LEASE, "--drain-seconds", 0]
    [executor] = cluster.start(cluster.executor(*arguments, app=APP))
    yield executor
    executor.kill()


@pytest.fixture
def start_stubborn_jobs(cluster, executor, queue):
    def start(**fields):
        ids = [cluster.submit(f"stubborn.{kind}", queue_name=queue, **fields) for kind in ("command", "process")]
        return ids, [pid for id in ids for pid in pids_of(cluster, id)]

    return start


def is_guard(process):
    with suppress(psutil.NoSuchProcess):
        return "guard_main" in " ".join(process.cmdline())


def test_they_die_of_their_timeout_or_their_executors_death_but_not_of_a_blocked_event_loop(
    cluster, executor, queue, start_stubborn_jobs
):
    ids, pids = start_stubborn_jobs()
    # A worker that is already up, so that its start does not use up the timeout.
    cluster.wait(cluster.submit("describe.process", queue_name=queue))
    limited_ids, limited_pids = start_stubborn_jobs(timeout_seconds=TIME_TO_START, max_retries=0)
    # Everything below must hold with the guard that replaces this one.
    [guard] = [child for child in psutil.Process(executor.pid).children() if is_guard(child)]
    guard.kill()

    blocker = cluster.wait(cluster.submit("block_loop", SHORT_LEASE + 1.5, queue_name=queue))

    assert (blocker["status"], blocker["attempt"]) == ("completed", 1)
    assert [cluster.wait(id)["last_error"] for id in limited_ids] == [f"timed out after {TIME_TO_START} s"] * 2
    assert not any(map(is_alive, limited_pids))
    assert attempts(cluster, limited_ids[0])[0]["output"] == "working\n"
    assert all(map(is_alive, pids))
    assert [(job["status"], job["attempt"]) for job in map(cluster.job, ids)] == [("processing", 1)] * 2

    os.kill(executor.pid, signal.SIGKILL)

    wait_for(lambda: not any(map(is_alive, pids)))


def test_they_die_before_a_frozen_executors_jobs_are_reclaimed_and_no_retry_is_used(
    cluster, executor, start_stubborn_jobs
):
    ids, pids = start_stubborn_jobs()

    executor.signal(signal.SIGSTOP)

    wait_for(lambda: all(cluster.job(id)["lost_leases"] for id in ids))
    assert not any(map(is_alive, pids))
    executor.signal(signal.SIGCONT)
    wait_for(lambda: all(cluster.job(id)["attempt"] == 2 for id in ids))
    assert [cluster.job(id)["retry_count"] for id in ids] == [0, 0]


def test_a_drain_kills_and_releases_them_and_idle_workers_leave_their_lifespan(
    cluster, executor, queue, start_stubborn_jobs
):
    ids, pids = start_stubborn_jobs()
    idle_worker = cluster.wait(cluster.submit("describe.process", queue_name=queue))["result"]["pid"]

    executor.signal(signal.SIGTERM)

    assert executor.wait(PATIENCE) == 0
    assert not any(map(is_alive, [*pids, idle_worker]))
    assert [attempts(cluster, id)[0]["status"] for id in ids] == ["released", "released"]
    assert (
        noted(cluster, f"lifespan-{idle_worker}") == noted(cluster, f"lifespan-{executor.pid}") == ["entered", "left"]
    )


def test_the_guard_also_kills_the_groups_that_a_command_makes(tmp_path):
    script = f"set -m; sleep 600 & echo $! > {tmp_path}/part; mv {tmp_path}/part {tmp_path}/pid; wait"
    with subprocess.Popen(["bash", "-c", script], start_new_session=True) as leader:
        wait_for((tmp_path / "pid").exists)
        child = int((tmp_path / "pid").read_text())
        assert os.getpgid(child) != leader.pid

        subprocess.run(
            [sys.executable, guard_main.__file__, str(os.getpid()), "0"], input=f"group {leader.pid} inf\n".encode()
        )

    wait_for(lambda: not is_alive(child))


SLOW_TO_EXIT = """
import sys, time
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.runners.guard import Guard

class SlowToFree:
    def __del__(self, sleep=time.sleep):
        sleep(1)

Guard("e", LeaseTerms(30)).keep_running()
sys.freed_last = SlowToFree()
sys.exit(3)
"""


def test_the_guard_leaves_an_executor_that_is_slow_to_exit_its_own_status():
    assert subprocess.run([sys.executable, "-c", SLOW_TO_EXIT], timeout=PATIENCE).returncode == 3
