import httpx
import pytest

from tests.planner.api.team import Team


@pytest.fixture
def team(cluster):
    with Team(cluster) as client:
        yield client


@pytest.fixture(scope="session")
def document(cluster):
    """The OpenAPI document."""
    return httpx.get(f"{cluster.url}/openapi.json", timeout=60, trust_env=False).raise_for_status().json()
