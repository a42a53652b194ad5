"""Fixtures. Each worker has a real Redis, the run has a real Kafka, and each test keeps to a namespace of its own."""

import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.harness import Cluster, heavy, new_namespace, parallel, programs
from tests.harness.bench import Bench, Clock
from tests.harness.cluster import TenantCluster
from tests.harness.endpoint import Endpoint
from tests.harness.postgres import Postgres
from tests.harness.steady import STEADY_KAFKA
from tests.planner.api.team import Team
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel_cli.local import KafkaCluster, RedisServer

pytest.register_assert_rewrite("tests.store.machine", "tests.formats.scene")


def pytest_configure(config):
    # A test's broker is too short-lived to gain from the optimizing compiler, or from checking Apache's classes.
    os.environ.setdefault(
        "JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
    )
    # Tests start processes while gRPC's threads run, and never use gRPC in a fork of their own.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    config.pluginmanager.register(parallel)
    config.pluginmanager.register(heavy)


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test may find the developer's own cluster."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            is_setting = name.startswith(("TICKWHEEL_", "OTEL_"))
            if is_setting and name not in ("TICKWHEEL_CACHE_DIR", "TICKWHEEL_CONDA_MIRROR"):
                patch.delenv(name)
        patch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def own_redis(tmp_path):
    """A Redis that the test may stop, fill or count the commands of."""
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def kafka(pytestconfig, tmp_path_factory):
    """Only its `bootstrap`: other workers use it too, so a test that stops a broker starts its own."""
    with ExitStack() as stack:
        if not (bootstrap := parallel.shared_kafka(pytestconfig)):
            bootstrap = stack.enter_context(
                KafkaCluster(tmp_path_factory.mktemp("kafka"), options=STEADY_KAFKA)
            ).bootstrap
        yield SimpleNamespace(bootstrap=bootstrap)


@pytest.fixture(scope="session")
def cluster(redis_server, kafka, tmp_path_factory):
    """A planner, a dispatcher, and an executor of `tests.harness.app` for the queue `default` of every tenant.

    It is shared, so leave its services alone, and use names or a tenant of your own.
    """
    directory = tmp_path_factory.mktemp("cluster")
    with Cluster(redis_server.url, kafka.bootstrap, directory, webhook_hosts="127.0.0.1") as running:
        running.start(running.grpc_planner(), running.dispatcher(), running.executor("--tenant", "*"))
        yield running


@pytest.fixture
def team(cluster):
    """An HTTP client for a fresh tenant of the shared cluster."""
    with Team(cluster) as client:
        yield client


@pytest.fixture(scope="session")
def cluster_without_executors(redis_server, kafka, tmp_path_factory):
    with Cluster(redis_server.url, kafka.bootstrap, tmp_path_factory.mktemp("cluster")) as running:
        running.start(running.planner(), running.dispatcher())
        yield running


@pytest.fixture
def tenant_cluster(cluster_without_executors, tmp_path):
    """For a test that starts executors of its own, and leaves the planner and the dispatcher alone."""
    with TenantCluster(cluster_without_executors, tmp_path) as tenant:
        yield tenant


@pytest.fixture
def new_cluster(redis_server, kafka, tmp_path_factory):
    """Makes clusters with no services yet. Keywords are settings: `new_cluster(shards=2)`."""
    with ExitStack() as stack:

        def make(redis_url=redis_server.url, kafka_bootstrap=kafka.bootstrap, **settings):
            return stack.enter_context(
                Cluster(redis_url, kafka_bootstrap, tmp_path_factory.mktemp("cluster"), **settings)
            )

        yield make


@pytest.fixture(scope="session")
def program():
    """Finds an outside program by its name, as in `program("curl")`."""
    return programs.program


@pytest.fixture(scope="session")
def postgres(program):
    with Postgres(program("postgres")) as server:
        yield server


@pytest.fixture
def endpoint():
    """A server on loopback that keeps the webhooks that it is sent."""
    with Endpoint() as server:
        yield server


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def new_bench(redis_server, clock):
    """Makes stores with no services, on a clock that the test moves. Keywords are settings."""
    stores = []

    async def make(**settings):
        settings = {"redis_url": redis_server.url, "namespace": new_namespace(), "shards": 2, **settings}
        stores.append(store := Store(Settings(**settings), clock))
        await store.open()
        return Bench(store, clock)

    yield make
    for store in stores:
        await store.close()


@pytest.fixture
async def bench(new_bench):
    return await new_bench()
