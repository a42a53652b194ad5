from contextlib import contextmanager, suppress
from datetime import datetime

import psutil
import yaml

from tests.harness import Cluster, wait_for
from tests.harness.cluster import TenantCluster

APP = "tests.executor.app:app"
NO_WAIT = {"kind": "fixed", "delay_seconds": 0.05}
# The shell and its child both ignore TERM.
STUBBORN = {"shell": 'trap "" TERM; echo working; sleep 600 & echo $$ $! >> "pids-$TICKWHEEL_JOB_ID"; wait'}


@contextmanager
def running_cluster(redis_server, kafka, directory, *executor_arguments, env=None):
    """A small cluster, with an executor if it is given arguments for one."""
    with Cluster(redis_server.url, kafka.bootstrap, directory, shards=1, partitions=1) as cluster:
        services = [cluster.planner(), cluster.dispatcher()]
        if executor_arguments:
            services.append(cluster.executor(*executor_arguments, app=None, env=env))
        cluster.start(*services)
        yield cluster


@contextmanager
def running_tenant(shared, directory, *executor_arguments, env=None):
    """A fresh tenant of a running cluster, with an executor if it is given arguments for one."""
    with TenantCluster(shared, directory) as cluster:
        if executor_arguments:
            cluster.start(cluster.executor(*executor_arguments, app=None, env=env))
        yield cluster


def write_config(directory, handlers):
    path = directory / "handlers.yaml"
    path.write_text(yaml.safe_dump({"handlers": handlers}))
    return path


def attempts(cluster, id):
    return cluster.api.get(f"/jobs/{id}/attempts").json()


def noted(cluster, name):
    path = cluster.directory / name
    return path.read_text().split() if path.exists() else []


def pids_of(cluster, id):
    """The processes that a running job has noted."""
    return [int(pid) for pid in wait_for(lambda: noted(cluster, f"pids-{id}"))]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def force_cancel(cluster, id):
    assert cluster.api.delete(f"/jobs/{id}", params={"force": "true"}).status_code == 204


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
