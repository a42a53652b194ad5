"""A pytest plugin. Turn it on with `pytest_plugins = ["tickwheel.testing.fixtures"]` in the top conftest.py."""

from collections.abc import Iterator

import pytest

from tickwheel.client.blocking import Client
from tickwheel.testing.local_cluster import LocalCluster


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("tickwheel_app", "MODULE:ATTR of the App that the tickwheel_cluster fixture runs")
    parser.addini("tickwheel_config", "The config file that the tickwheel_cluster fixture runs")


@pytest.fixture(scope="session")
def tickwheel_cluster(pytestconfig: pytest.Config) -> Iterator[LocalCluster]:
    """One real cluster for the whole run, with the handlers that tickwheel_app and tickwheel_config name."""
    app, config = pytestconfig.getini("tickwheel_app"), pytestconfig.getini("tickwheel_config")
    with LocalCluster(app, config=config, cwd=pytestconfig.rootpath) as cluster:
        yield cluster


@pytest.fixture
def tickwheel_client(tickwheel_cluster: LocalCluster, monkeypatch: pytest.MonkeyPatch) -> Iterator[Client]:
    """A client of that cluster. A `Client()` that the code under test makes finds the same one."""
    monkeypatch.setenv("TICKWHEEL_URL", tickwheel_cluster.url)
    monkeypatch.setenv("TICKWHEEL_API_KEY", tickwheel_cluster.api_key)
    already_logged = len(tickwheel_cluster.log)
    yield tickwheel_cluster.client
    print(tickwheel_cluster.log[already_logged:], end="")  # pytest shows it if the test failed
