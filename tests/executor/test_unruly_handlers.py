"""No handler takes its executor down, and no work runs on once its job has given up its key."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.executor.helpers import NO_WAIT, attempts, force_cancel, is_alive, noted, pids_of, running_cluster
from tests.harness import wait_for

APP = "tests.executor.unruly_app:app"
KINDS = ("async", "thread", "process")


@pytest.fixture(scope="module")
def cluster(redis_server, kafka, tmp_path_factory):
    with running_cluster(redis_server, kafka, tmp_path_factory.mktemp("unruly"), "--app", APP) as running:
        yield running


@pytest.fixture
def own_executor(cluster, request):
    """An executor that the test may end, and the only queue that it serves."""
    queue = request.node.name[-90:]
    [executor] = cluster.start(cluster.executor("--queue", queue, "--drain-seconds", 0, app=APP))
    yield executor, queue
    executor.kill()


def release(cluster, id):
    (cluster.directory / f"release-{id}").touch()


def can_work(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    return False


def assert_the_executor_works_on(cluster):
    assert cluster.wait(cluster.submit("noop"))["status"] == "completed"
    assert cluster.named("executor")[0].is_ready()


@pytest.mark.parametrize("kind", [*KINDS, "program"])
def test_a_step_that_a_timeout_cuts_short_runs_again(cluster, kind):
    job = cluster.wait(cluster.submit(f"copy.{kind}", timeout_seconds=2, backoff=NO_WAIT, max_retries=9))

    assert (job["status"], job["result"]) == ("completed", 1000)


def test_the_start_of_a_worker_process_does_not_use_up_the_timeout(cluster):
    (cluster.directory / "slow_app.py").write_text(
        "import sys, time, tickwheel\n"
        "time.sleep(2.5 if 'worker_main' in sys.argv[0] else 0)\n"
        "app = tickwheel.App()\n"
        "app.handler('quick', queue_name='slow', process=True)(lambda job: 7)\n"
    )
    [executor] = cluster.start(cluster.executor("--queue", "slow", app="slow_app:app"))

    job = cluster.wait(cluster.submit("quick", queue_name="slow", timeout_seconds=2, max_retries=0))
    executor.kill()

    assert (job["status"], job["result"]) == ("completed", 7)


@pytest.mark.parametrize("pool", ["default", "own pool"])
def test_a_step_in_a_thread_that_outlasts_its_timeout_is_recorded(cluster, pool):
    job = cluster.wait(cluster.submit("charge_in_a_thread", pool, timeout_seconds=1, backoff=NO_WAIT, max_retries=9))

    assert job["status"] == "completed" and job["attempt"] > 1
    assert len(pids_of(cluster, job["id"])) == 1


def test_handlers_use_the_pool_that_their_app_makes_the_default(cluster):
    assert cluster.wait(cluster.submit("name_pool"))["result"].startswith("apps")


@pytest.mark.parametrize("kind", ["thread", "process"])
def test_terminating_a_forked_child_ends_only_that_child(cluster, kind):
    job = cluster.wait(cluster.submit(f"terminate_child.{kind}"))

    assert (job["attempt"], job["result"]) == (1, [-signal.SIGTERM] * 5)
    assert_the_executor_works_on(cluster)


@pytest.mark.parametrize(("how", "error"), [("exit", "SystemExit: 3"), ("interrupt", "KeyboardInterrupt")])
def test_an_exit_within_a_task_fails_only_that_attempt(cluster, how, error):
    neighbour = cluster.submit("hold")
    pids_of(cluster, neighbour)

    assert cluster.wait(cluster.submit("exit", how, max_retries=0))["last_error"] == error

    release(cluster, neighbour)
    assert [cluster.wait(neighbour)[field] for field in ("status", "attempt")] == ["completed", 1]


@pytest.mark.parametrize("kind", ["decorated", "hidden"])
def test_a_wrapped_async_def_runs_on_the_executors_loop_and_is_cancelled(cluster, kind):
    id = cluster.submit(f"hold.{kind}", max_retries=0)
    pids_of(cluster, id)

    force_cancel(cluster, id)

    assert (cluster.wait(id)["status"], noted(cluster, f"ended-{id}")) == ("cancelled", ["1"])


@pytest.mark.parametrize(
    ("payload", "timeout", "error"),
    [(None, 0.2, "timed out after 0.2 s"), ("own pool", 0.2, "timed out after 0.2 s"), (0.2, 0, "TimeoutError")],
)
def test_a_job_keeps_its_key_until_its_work_in_a_thread_has_ended(cluster, payload, timeout, error):
    id = cluster.submit("in_a_thread", payload, key="ledger", timeout_seconds=timeout, max_retries=0)
    pids_of(cluster, id)
    waiter = cluster.submit("noop", key="ledger")

    # This job started later and has a longer limit, so by its end the first has been told to stop.
    cluster.wait(cluster.submit("hold", timeout_seconds=0.7, max_retries=0))
    assert [cluster.job(each)["status"] for each in (id, waiter)] == ["processing", "pending"]

    release(cluster, id)
    assert (cluster.wait(id)["last_error"], cluster.wait(waiter)["status"]) == (error, "completed")


def test_the_tasks_of_a_failed_attempt_end_with_it_but_those_of_a_completed_one_go_on(cluster):
    shielded = cluster.submit("shield_task", max_retries=0)
    pids_of(cluster, shielded)
    failed, completed, threaded = (
        cluster.submit(type, max_retries=0) for type in ("leave_task", "keep_task", "keep_thread")
    )

    assert [cluster.wait(id)["status"] for id in (failed, completed, threaded)] == ["deadletter", *["completed"] * 2]
    assert [noted(cluster, f"ended-{id}") for id in (failed, completed, shielded)] == [["1"], [], []]
    assert cluster.job(shielded)["status"] == "processing"
    release(cluster, threaded)
    release(cluster, shielded)
    assert cluster.wait(shielded)["last_error"] == "ConnectionError"


@pytest.mark.parametrize("kind", ["async", "process"])
def test_the_programs_of_a_failed_attempt_end_with_it(cluster, kind):
    job = cluster.wait(cluster.submit(f"leave_program.{kind}", max_retries=0))

    assert job["last_error"] == "ConnectionError"
    assert not any(map(is_alive, pids_of(cluster, job["id"])))


@pytest.mark.parametrize("how", ["raise", "catch"])
def test_exceptions_in_cycles_do_not_make_the_executor_grow(cluster, how):
    executor = psutil.Process(cluster.named("executor")[0].pid)
    before = executor.memory_info().rss

    ids = cluster.submit_many([{"type": "hoard", "payload": how, "max_retries": 0, "key": "hoard"}] * 200)
    cluster.wait(ids[-1], seconds=120)

    wait_for(lambda: executor.memory_info().rss - before < 100_000_000, what="the memory to be freed")


@pytest.mark.parametrize("kinds", [["thread"], ["async", "process"]], ids=["alone", "others"])
def test_a_drain_gives_every_kind_of_handler_time_to_save_its_place(cluster, own_executor, kinds):
    executor, queue = own_executor
    ids = [cluster.submit(f"save.{kind}", queue_name=queue) for kind in kinds]
    for id in ids:
        pids_of(cluster, id)

    executor.signal(signal.SIGTERM)

    assert executor.wait(60) == 0
    assert [noted(cluster, f"saved-{id}") for id in ids] == [["1"]] * len(ids)
    assert [attempts(cluster, id)[0]["status"] for id in ids] == ["released"] * len(ids)
    assert (f' s for {len(ids)} running jobs"' if ids[1:] else ' s for 1 running job"') in executor.log


def test_a_drain_ends_threads_and_programs_that_will_not_stop_before_it_releases_their_jobs(cluster, own_executor):
    executor, queue = own_executor
    ids = [cluster.submit(type, queue_name=queue) for type in ("run_program", "in_a_thread")]
    programs, _ = (pids_of(cluster, id) for id in ids)

    executor.signal(signal.SIGTERM)

    cluster.wait(ids[0], "pending")
    assert not any(map(can_work, programs))
    assert executor.wait(60) == 0
    wait_for(lambda: not any(map(is_alive, programs)))
    assert noted(cluster, f"ended-{ids[0]}") == []
    assert [attempts(cluster, id)[0]["status"] for id in ids] == ["released"] * 2


def test_a_killed_executors_descendants_end_whatever_their_session_and_environment(cluster, own_executor):
    executor, queue = own_executor
    programs = pids_of(cluster, cluster.submit("run_program", queue_name=queue))

    os.kill(executor.pid, signal.SIGKILL)

    wait_for(lambda: not any(map(is_alive, programs)))
