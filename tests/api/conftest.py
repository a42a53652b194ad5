import httpx
import pytest

from tests.api.team import Team
from tickwheel_cli.local import RedisServer


@pytest.fixture
def team(cluster):
    with Team(cluster) as client:
        yield client


@pytest.fixture(scope="session")
def document(cluster):
    """The OpenAPI document."""
    return httpx.get(f"{cluster.url}/openapi.json", timeout=60, trust_env=False).raise_for_status().json()


@pytest.fixture
def own_redis(tmp_path):
    """A Redis that the test may stop, fill or count the commands of."""
    with RedisServer(tmp_path / "redis") as server:
        yield server
