import secrets

import pytest

from tests.client.lossy_proxy import lossy_proxy
from tests.harness import ADMIN_KEY
from tickwheel import Client


@pytest.fixture
def client(cluster):
    with Client(cluster.url, ADMIN_KEY) as client:
        yield client


@pytest.fixture
def name():
    """A name that no other test uses."""
    return f"n{secrets.token_hex(4)}"


@pytest.fixture
def proxy(cluster):
    with lossy_proxy(cluster.url) as proxy:
        yield proxy
