"""`--processes`: one service in several processes, behind one port."""

import asyncio
import signal
import socket

import httpx
import psutil
from prometheus_client.openmetrics.parser import text_string_to_metric_families as read_openmetrics
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.local.helpers import is_gone
from tests.harness import PATIENCE, wait_for
from tickwheel.internal.runtime.health_server import serve_health
from tickwheel.internal.runtime.joint_health import JointHealth, is_responsive
from tickwheel.internal.runtime.siblings import Siblings


def processes_of(service):
    """Not their guards, which are shells."""
    return [child for child in psutil.Process(service.pid).children() if "--processes" in child.cmdline()]


def get(service, path):
    return httpx.get(f"{service.url}{path}", trust_env=False, timeout=30)


def samples(service, name):
    families = list(text_string_to_metric_families(get(service, "/metrics").text))
    assert len({family.name for family in families}) == len(families)
    return [sample for family in families for sample in family.samples if sample.name == name]


def test_processes_share_the_work_answer_for_each_other_and_end_together(new_cluster):
    cluster = new_cluster()
    planner = cluster.planner("--processes", 2)
    executor = cluster.executor("--processes", 2, "--concurrency", 2, "--drain-seconds", 600)
    cluster.start(planner, executor, cluster.dispatcher())
    planners, executors = processes_of(planner), processes_of(executor)

    # Each planner serves the port while the other cannot, and says that the other cannot.
    ids = []
    for frozen in planners:
        frozen.suspend()
        with cluster.http(cluster.settings.admin_key) as api:
            ids += [api.post("/jobs", json={"type": "hold", "payload": "go"}).json()["id"] for _ in range(2)]
        if frozen is planners[0]:
            health = get(planner, "/health/ready")
            assert health.status_code == 503
            assert {health.json()["checks"][f"process {number}"] for number in (1, 2)} == {True, False}
            assert sorted(sample.value for sample in samples(planner, "tickwheel_ready")) == [0, 1]
        frozen.resume()
    planner.wait_until_ready()
    submitted = samples(planner, "tickwheel_jobs_submitted_total")
    assert {each.labels["process"]: each.value for each in submitted if each.value} == {"1": 2, "2": 2}
    assert [each.labels for each in samples(planner, "tickwheel_events_unrelayed")] == [{}]

    wait_for(lambda: len(cluster.ledger()) == 4)
    assert {note.pid for note in cluster.ledger()} == {each.pid for each in executors}
    assert executor.metric("tickwheel_jobs_running") == 4

    planners[0].kill()
    # As systemd does it: to the processes, and to their parent, which passes it on.
    for each in executors:
        each.terminate()
    executor.signal(signal.SIGTERM)
    wait_for(lambda: "restarting it" in planner.log and planner.is_ready())
    wait_for(lambda: get(executor, "/health/ready").json()["status"] == "stopping")
    (cluster.directory / "go").touch()
    assert executor.wait(PATIENCE) == 0
    assert [(job["status"], job["attempt"]) for job in map(cluster.job, ids)] == [("completed", 1)] * 4

    family = [child.pid for child in psutil.Process(planner.pid).children(recursive=True)]
    planner.signal(signal.SIGKILL)
    wait_for(lambda: all(map(is_gone, family)))


def test_a_mistake_in_the_set_up_is_reported_once(new_cluster):
    cluster = new_cluster()
    lost, late = cluster.executor("--processes", 3, app="missing:app"), cluster.planner("--processes", 3)
    with socket.create_server(("127.0.0.1", late.port)):
        lost.start()
        late.start()
        assert (lost.wait(PATIENCE), late.wait(PATIENCE)) == (1, 1)
    assert lost.log.count("there is no module 'missing'") == 1
    assert late.log.count(f"cannot listen on 127.0.0.1:{late.port}") == 1


def test_a_frozen_process_is_replaced_and_metrics_need_their_key(new_cluster):
    cluster = new_cluster(hung_seconds=3, metrics_key="sesame")
    [planner] = cluster.start(cluster.planner("--processes", 2))
    assert get(planner, "/metrics").status_code == 401
    headers = {"Authorization": "Bearer sesame", "Accept": "application/openmetrics-text"}
    text = httpx.get(f"{planner.url}/metrics", headers=headers, trust_env=False, timeout=30).text
    [ready] = [family for family in read_openmetrics(text) if family.name == "tickwheel_ready"]
    assert [sample.labels["process"] for sample in ready.samples] == ["1", "2"]

    frozen = processes_of(planner)[0]
    frozen.suspend()

    wait_for(lambda: is_gone(frozen.pid))
    planner.wait_until_ready()
    assert "has not answered for 3 s" in planner.log


async def test_a_blocked_event_loop_is_a_hang_unless_a_handler_may_be_blocking_it():
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = own.getsockname()[1]
        health = JointHealth("executor", Siblings(1, {1: port}, own, None), "")
        health.loop = asyncio.get_running_loop()
        with serve_health(health.answer_sibling, own):
            assert await asyncio.to_thread(is_responsive, port, PATIENCE)
            # Called like this, the question itself blocks the loop.
            assert not is_responsive(port, 0.1)
            health.runs_users_code = lambda: True
            assert is_responsive(port, PATIENCE)
