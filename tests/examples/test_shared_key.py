"""examples/shared_key, with both schedules due every second and an hour of work lasting 0.15 s."""

import os
import signal
import time
from datetime import datetime
from types import SimpleNamespace

from tests.examples.scaled import copy_example, edit_config
from tests.executor.helpers import is_alive
from tests.harness import PATIENCE, SHORT_LEASE, wait_for
from tickwheel import Client

DAILY, WEEKLY, KEY = "daily-rollup", "weekly-report", "database-memory"
# For a busy machine to notice the end of the lease and start the next job. The default lease would take longer.
SLACK_SECONDS = 12


def every_second(config):
    for schedule in config["schedules"]:
        schedule["cron_expression"] = "* * * * * *"


def read_log(cluster):
    path = cluster.directory / "runs.log"
    lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return [
        SimpleNamespace(at=datetime.fromisoformat(at).timestamp(), what=what, name=name, pid=int(pid))
        for at, what, name, pid in lines
    ]


def test_two_schedules_share_a_key_across_executors_triggers_and_a_kill(new_cluster):
    cluster = new_cluster(shards=2, partitions=1)
    copy_example("shared_key", cluster.directory)
    edit_config(cluster.directory, every_second)
    arguments, env = ["--config", "jobs.yaml", "--lease-seconds", SHORT_LEASE], {"SECONDS_PER_HOUR": "0.15"}
    etl, reports = (cluster.executor(*arguments, "--queue", queue, app=None, env=env) for queue in ("etl", "reports"))
    cluster.start(cluster.planner(), cluster.dispatcher(), etl, reports)

    with Client(url=cluster.url, api_key=cluster.settings.admin_key) as client:
        check_they_take_turns(cluster, client)
        command_pid, waiter = check_a_trigger_waits(cluster, client)
        check_a_kill_frees_the_key(cluster, client, etl, command_pid, waiter)


def check_they_take_turns(cluster, client):
    def ends(name):
        return sum((line.what, line.name) == ("end", name) for line in read_log(cluster))

    wait_for(lambda: ends(DAILY) >= 2 and ends(WEEKLY) >= 2)
    client.pause_schedule(DAILY)
    client.pause_schedule(WEEKLY)
    wait_for(lambda: not client.list_keys())

    log = read_log(cluster)
    assert [line.what for line in log] == ["start", "end"] * (len(log) // 2)
    assert [line.pid for line in log[::2]] == [line.pid for line in log[1::2]]


def check_a_trigger_waits(cluster, client):
    already = len(read_log(cluster))
    client.edit_schedule(DAILY, payload_template={"name": DAILY, "hours": 2000})
    holder = client.trigger_schedule(DAILY).job_id
    [start] = wait_for(lambda: read_log(cluster)[already:])

    waiter = client.trigger_schedule(WEEKLY).job_id

    key = wait_for(lambda: (key := client.get_key(KEY)).waiters and key)
    assert ([each.job_id for each in key.holders], [each.job_id for each in key.waiters]) == ([holder], [waiter])
    assert client.get(waiter).attempt == 0
    return start.pid, waiter


def check_a_kill_frees_the_key(cluster, client, executor, command_pid, waiter):
    assert is_alive(command_pid)
    os.kill(executor.pid, signal.SIGKILL)
    killed = time.time()

    job = wait_for(lambda: (job := client.get(waiter)).attempt and job)

    assert not is_alive(command_pid)
    assert killed < job.started_at.timestamp() < killed + SHORT_LEASE + SLACK_SECONDS
    assert client.wait(waiter, timeout=PATIENCE).status == "completed"
    assert [(line.what, line.name) for line in read_log(cluster)[-3:]] == [
        ("start", DAILY),
        ("start", WEEKLY),
        ("end", WEEKLY),
    ]
