import httpx
import pytest


@pytest.fixture(scope="session")
def document(cluster):
    """The OpenAPI document."""
    return httpx.get(f"{cluster.url}/openapi.json", timeout=60, trust_env=False).raise_for_status().json()
