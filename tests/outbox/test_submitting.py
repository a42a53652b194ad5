"""Writing jobs in a transaction, and the table that takes them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sql
from django.core.management import call_command
from django.db import transaction
from django.test import override_settings
from pydantic import BaseModel
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

import tickwheel.django
from tests.harness import PATIENCE
from tests.outbox.databases import RolledBack
from tests.outbox.helpers import drain, held_keys, payloads
from tickwheel import App, InvalidInput, Job, SetupError, TooLarge
from tickwheel.outbox import Outbox, outbox_table

app = App()


class Mail(BaseModel):
    to: str


@app.handler("mail", queue_name="letters", max_retries=8)
def mail(job: Job[Mail]):
    pass


def written(database):
    return [json.loads(row.job)["payload"] for row in database.left()]


def test_a_job_exists_if_and_only_if_its_transaction_commits(database, client):
    with suppress(RolledBack), database.transaction() as (submit, _):
        submit("echo", "rolled back")
        raise RolledBack
    with database.transaction() as (submit, savepoint):
        keys = [submit("echo", "before the savepoints")]
        with suppress(RolledBack), savepoint():
            submit("echo", "in a savepoint that was rolled back")
            raise RolledBack
        with savepoint():
            keys.append(submit("echo", "in a savepoint"))
        assert database.left() == []
    with suppress(RolledBack), database.transaction() as (submit, savepoint):
        submit("echo", "rolled back too")
        with savepoint():
            submit("echo", "in a savepoint of a transaction that was rolled back")
        raise RolledBack

    drain(database, client)

    assert payloads(client) == ["before the savepoints", "in a savepoint"]
    assert {job.idempotency_key for job in client.list_jobs()} == set(keys)
    assert database.left() == []
    assert held_keys(client, keys) == 0


def test_a_handler_gives_its_type_queue_and_defaults_and_text_stays_as_it_was(database, client):
    odd = "\0 ' %s :name 🎡"
    with database.transaction() as (submit, _):
        fields = {"idempotency_key": "mine", "key": "k", "tags": ["t"], "scheduled_at": "2099-01-01T00:00:00Z"}
        assert submit(mail, Mail(to=odd), **fields) == "mine"
        submit(mail, Mail(to="the same idempotency key"), **fields)
    drain(database, client)
    [job] = client.list_jobs()
    assert (job.type, job.queue_name, job.max_retries, job.payload) == ("mail", "letters", 8, {"to": odd})
    assert (job.idempotency_key, job.key, job.tags, job.scheduled_at.year) == ("mine", "k", ["t"], 2099)
    assert database.left() == []


@pytest.mark.parametrize("database", ["sqlalchemy-postgresql", "django-postgresql"], indirect=True)
def test_bad_input_raises_in_the_caller_and_leaves_its_transaction_usable(database):
    with database.transaction() as (submit, _):
        for kind, cause, payload, fields in [
            (InvalidInput, "max_retries", None, {"max_retrys": 1}),
            (InvalidInput, "without a key", None, {"overlap": "ordered"}),
            (InvalidInput, "idempotency_key", None, {"idempotency_key": ""}),
            (InvalidInput, "Kafka topic", None, {"queue_name": "é" * 100}),
            (InvalidInput, "object", object(), {}),
            (TooLarge, "payload", "x" * 300_000, {}),
        ]:
            with pytest.raises(kind, match=cause):
                submit("echo", payload, **fields)
        submit("echo", "good")
    assert written(database) == ["good"]


@pytest.mark.parametrize("database", ["sqlalchemy-postgresql", "sqlalchemy-sqlite"], indirect=True)
async def test_connections_and_async_sessions_work_too(database):
    outbox = Outbox()
    with database.engine.begin() as connection:
        outbox.submit(connection, "echo", "connection")
    with pytest.raises(InvalidInput, match=r"Session or Connection.* not Engine"):
        outbox.submit(database.engine, "echo")

    url = database.engine.url
    engine = create_async_engine(url.set(drivername="sqlite+aiosqlite") if url.drivername == "sqlite" else url)
    async with engine.begin() as connection:
        key = await outbox.submit(connection, "echo", "async connection")
    async with AsyncSession(engine) as session:
        await outbox.submit(session, "echo", "rolled back")
        await session.rollback()
        await outbox.submit(session, "echo", "async session")
        await session.commit()
    await engine.dispose()

    assert written(database) == ["connection", "async connection", "async session"]
    assert key in database.left()[1].job


def test_django_writes_to_the_database_that_is_named(new_database):
    first, other = new_database("django-sqlite"), new_database("django-sqlite", "other")
    first.make_table()
    call_command("migrate", database="other", verbosity=0)
    outbox = tickwheel.django.Outbox()
    with suppress(RolledBack), transaction.atomic(using="other"):
        outbox.submit("echo", "rolled back", using="other")
        raise RolledBack
    outbox.submit("echo", "with no transaction", using="other")
    assert (written(first), written(other)) == ([], ["with no transaction"])
    with override_settings(INSTALLED_APPS=[]), pytest.raises(SetupError, match="INSTALLED_APPS"):
        outbox.submit("echo")


@pytest.mark.parametrize("server", ["postgresql", "sqlite"])
def test_django_and_the_relay_make_the_same_table_and_either_may_come_first(new_database, server):
    def layout(database):
        inspector = sql.inspect(database.engine)
        columns = [
            (each["name"], each["type"].python_type, each["nullable"], each.get("identity"))
            for each in inspector.get_columns("tickwheel_outbox")
        ]
        return columns, [(each["name"], each["column_names"]) for each in inspector.get_indexes("tickwheel_outbox")]

    migrated = new_database(f"django-{server}")
    migrated.make_table()
    call_command("makemigrations", "tickwheel", "--check", "--dry-run", verbosity=0)
    by_django = layout(migrated)
    call_command("migrate", "tickwheel", "zero", verbosity=0)

    outbox_table.to_metadata(metadata := sql.MetaData())
    metadata.create_all(migrated.engine)
    assert layout(migrated) == by_django
    with migrated.engine.begin() as connection:
        Outbox().submit(connection, "echo", "before the migration")
    migrated.make_table()
    migrated.commit("after it")
    assert written(migrated) == ["before the migration", "after it"]


@pytest.mark.parametrize("server", ["postgresql", "sqlite"])
def test_relays_that_both_find_no_table_both_start(new_database, server):
    database, both = new_database(f"sqlalchemy-{server}"), threading.Barrier(2, timeout=PATIENCE)

    @sql.event.listens_for(database.engine, "before_cursor_execute")
    def meet(_connection, _cursor, statement, *_):
        if "CREATE TABLE" in statement:
            both.wait()

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: database.rows().count_refused(), range(2))) == [0, 0]
