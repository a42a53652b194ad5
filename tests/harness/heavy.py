"""The `heavy` marker, on tests that need more than one Redis. `make check` runs all the others.

A test gets it from its fixtures. One that starts such servers by itself is marked by hand, and fails if it is not.
"""

import pytest

# Every fixture that has services uses `kafka`.
_FIXTURES = {"kafka", "browser", "program"}
# What a server leaves in its folder, even when a subprocess started it.
_TRACES = {"kafka.log": "Kafka", "nodes.conf": "a Redis Cluster", "sentinel-1": "Redis Sentinel"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.heavy)


@pytest.fixture(scope="session")
def _folders_seen():
    return set()


@pytest.fixture(autouse=True)
def _unmarked_tests_stay_light(request, tmp_path_factory, _folders_seen):
    yield
    new = set(tmp_path_factory.getbasetemp().iterdir()) - _folders_seen
    _folders_seen |= new
    if not request.node.get_closest_marker("heavy"):
        # A link named "current" points to the latest folder of a name, which may be another test's.
        paths = (path for folder in new if not folder.is_symlink() for path in folder.rglob("*"))
        if started := sorted({_TRACES[path.name] for path in paths if path.name in _TRACES}):
            pytest.fail(f"this test started {' and '.join(started)}, so give it @pytest.mark.heavy", pytrace=False)
