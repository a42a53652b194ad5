import pytest

from tests.planner.grpc_api.wire import Wire, new_channel


@pytest.fixture
def channel(cluster):
    with new_channel(cluster.grpc_address) as opened:
        yield opened


@pytest.fixture
def wire(channel, team):
    return Wire(channel, team.key)
