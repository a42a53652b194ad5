"""The relay's options: `--once`, and database URLs as people write them."""

import pytest
from click.testing import CliRunner
from django.core.management import CommandError, call_command

from tests.harness.postgres import PASSWORD
from tests.outbox.helpers import payloads
from tickwheel import SetupError
from tickwheel.internal.outbox import database_url
from tickwheel.internal.runtime import logs
from tickwheel_cli.main import tickwheel


@pytest.fixture
def relay_once(client, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_URL", client.url)
    monkeypatch.setenv("TICKWHEEL_API_KEY", client.team.key)
    monkeypatch.setattr(logs, "set_up_logs", lambda _: None)  # it would take pytest's handlers away

    def run(url, exits):
        env = {"TICKWHEEL_DATABASE_URL": url}
        result = CliRunner().invoke(tickwheel, ["relay", "--once"], env=env, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result.output

    return run


def test_urls_work_as_people_write_them(new_database, client, relay_once, caplog):
    on_server, in_file = new_database("sqlalchemy-postgresql"), new_database("sqlalchemy-sqlite")
    rest = on_server.url.removeprefix("postgresql")
    urls = [(on_server, scheme + rest) for scheme in ("postgres", "postgresql", "postgresql+psycopg")]
    urls += [(on_server, f"postgresql+asyncpg{rest}?ssl=disable")]
    urls += [(in_file, in_file.url), (in_file, in_file.url.replace("sqlite", "sqlite+aiosqlite", 1))]
    for number, (database, url) in enumerate(urls):
        relay_once(url, exits=0)  # the first makes the table
        database.commit(number)
        relay_once(url, exits=0)
    assert payloads(client) == list(range(len(urls)))
    assert caplog.text.count("had no table") == 2


def test_a_url_that_does_not_work_is_explained_without_its_password(postgres, relay_once):
    server = f"127.0.0.1:{postgres.port}"
    for url, cause in [
        (postgres.url("absent"), '"absent" does not exist'),
        (f"postgres://tests:not-{PASSWORD}@{server}/postgres", "password authentication failed"),
        (f"postgres://tests@{server}/absent?password={PASSWORD}", '"absent" does not exist'),
        (f"postgres://tests:a@{PASSWORD}@{server}/postgres", "%40"),
        (f"postgres://tests:{PASSWORD}/postgres", "must look like"),
        (f"host=127.0.0.1 password={PASSWORD}", "must look like"),
        (f"postgress://tests:{PASSWORD}@{server}/postgres", "cannot open this postgress URL"),
        (f"postgresql+pg8000://tests:{PASSWORD}@{server}/postgres", "not installed"),
        (f"sqlite://tests:{PASSWORD}@{server}/app.db", "cannot open this sqlite URL"),
        ("sqlite://", "in memory"),
    ]:
        output = relay_once(url, exits=1)
        assert cause in output and PASSWORD not in output, output
    engine = database_url.open_database(f"postgres://tests:{PASSWORD}@{server}/app?password={PASSWORD}")
    assert database_url.describe(engine) == f"postgresql+psycopg://tests@{server}/app"


def test_psycopg2_is_used_where_psycopg_is_absent(monkeypatch):
    monkeypatch.setattr(database_url.sql, "create_engine", lambda url: url)
    monkeypatch.setattr(database_url, "find_spec", lambda name: name == "psycopg2")
    assert database_url.open_database("postgres://127.0.0.1/app").drivername == "postgresql+psycopg2"
    monkeypatch.setattr(database_url, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"pip install 'psycopg"):
        database_url.open_database("postgres://127.0.0.1/app")


@pytest.mark.parametrize("database", ["django-sqlite"], indirect=True)
def test_once_fails_while_a_row_is_refused(database, client, relay_once):
    database.commit("good")
    call_command("tickwheel_relay", "--once")
    assert payloads(client) == ["good"]
    database.commit("orphan", parent_job_id="no-such-job")
    with pytest.raises(CommandError, match="refused 1 of the rows"):
        call_command("tickwheel_relay", "--once")
    assert "refused 1 of the rows" in relay_once(database.url, exits=1)
