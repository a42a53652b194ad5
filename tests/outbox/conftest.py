import os
from contextlib import ExitStack

import django
import pytest
from django.conf import settings
from django.db import connections
from django.test import override_settings

from tests.harness import PATIENCE, wait_for
from tests.outbox.databases import WithDjango, WithSqlAlchemy
from tests.planner.api.team import Team
from tickwheel import Client
from tickwheel_cli.local import Child

EVERY_KIND = ["sqlalchemy-postgresql", "sqlalchemy-sqlite", "django-postgresql", "django-sqlite"]


@pytest.fixture
def use_in_django(monkeypatch):
    """Gives an alias of Django's a database, until the test ends."""
    if not settings.configured:
        settings.configure()
        django.setup()

    def use(alias, database):
        configured = connections.configure_settings({"default": database.settings})["default"]
        monkeypatch.setitem(connections.settings, alias, configured)
        connections[alias] = connections.create_connection(alias)
        stack.callback(connections.__delitem__, alias)
        stack.callback(connections[alias].close)

    with override_settings(INSTALLED_APPS=["tickwheel.django"]), ExitStack() as stack:
        yield use


@pytest.fixture
def new_database(request, postgres, tmp_path):
    """Makes an empty database of a kind, such as "django-sqlite"."""
    with ExitStack() as stack:

        def make(kind, alias="default"):
            library, server = kind.split("-")
            url = postgres.new_database() if server == "postgresql" else f"sqlite:///{tmp_path}/{alias}.db"
            database = (WithDjango if library == "django" else WithSqlAlchemy)(url)
            stack.callback(database.engine.dispose)
            if library == "django":
                request.getfixturevalue("use_in_django")(alias, database)
            return database

        yield make


@pytest.fixture(params=EVERY_KIND)
def database(request, new_database):
    database = new_database(request.param)
    database.make_table()
    return database


@pytest.fixture
def new_client(cluster):
    """Makes a client of a fresh tenant. Keywords are its quotas."""
    with ExitStack() as stack:

        def make(**quotas):
            team = stack.enter_context(Team(cluster, **quotas))
            client = stack.enter_context(Client(cluster.url, team.key, timeout=PATIENCE, retry_seconds=0))
            client.team = team
            return client

        yield make


@pytest.fixture
def client(new_client):
    return new_client()


class RelayProcess(Child):
    def wait_for_log(self, text):
        wait_for(lambda: text in self.log_path.read_text() or not self.running, what=text)
        assert text in self.log_path.read_text(), self.log_tail()


@pytest.fixture
def start_relay(tmp_path):
    started = []

    def start(database, url, api_key):
        env = os.environ | {"TICKWHEEL_URL": url, "TICKWHEEL_API_KEY": api_key}
        log_path = tmp_path / f"relay-{len(started)}.log"
        started.append(
            RelayProcess("relay", database.relay_command(tmp_path), env=env, cwd=tmp_path, log_path=log_path)
        )
        started[-1].start()
        return started[-1]

    yield start
    for relay in started:
        relay.kill()
        print(relay.log_tail())
