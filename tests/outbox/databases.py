"""An application's database, used through SQLAlchemy or through Django, behind one interface."""

import json
import sys
from contextlib import contextmanager

import sqlalchemy as sql
from django.db import connections, transaction
from sqlalchemy.orm import Session

import tickwheel.django
from tickwheel.internal.outbox.sql_table import SqlRows
from tickwheel.outbox import Outbox


class RolledBack(Exception):
    pass


class Database:
    def __init__(self, url):
        self.url = url
        self.engine = sql.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))

    def run(self, statement, **values):
        with self.engine.begin() as connection:
            result = connection.execute(sql.text(statement), values)
            return result.all() if result.returns_rows else None

    def left(self):
        """The rows that are still in the table."""
        return self.run("SELECT * FROM tickwheel_outbox ORDER BY id")

    def commit(self, *payloads, **fields):
        with self.transaction() as (submit, _):
            return [submit("echo", payload, **{"queue_name": "manual", **fields}) for payload in payloads]


class WithSqlAlchemy(Database):
    def rows(self):
        return SqlRows(self.engine)

    def make_table(self):
        self.rows().count_refused()

    @contextmanager
    def transaction(self):
        """Yields functions that submit a job and that open a savepoint."""
        with Session(self.engine) as session, session.begin():
            yield lambda *args, **fields: Outbox().submit(session, *args, **fields), session.begin_nested

    def relay_command(self, directory):
        return [sys.executable, "-m", "tickwheel_cli", "relay", "--database-url", self.url]


class WithDjango(Database):
    @property
    def settings(self):
        url = self.engine.url
        login = {"USER": url.username, "PASSWORD": url.password, "HOST": url.host, "PORT": url.port}
        if url.drivername == "sqlite":
            return {"ENGINE": "django.db.backends.sqlite3", "NAME": url.database}
        return {"ENGINE": "django.db.backends.postgresql", "NAME": url.database, **login}

    def rows(self):
        from tickwheel.django.outbox_rows import DjangoRows

        return DjangoRows("default")

    def make_table(self):
        from django.core.management import call_command

        call_command("migrate", verbosity=0)

    @contextmanager
    def transaction(self):
        try:
            with transaction.atomic():
                yield tickwheel.django.Outbox().submit, transaction.atomic
        finally:
            connections.close_all()

    def relay_command(self, directory):
        settings = f"INSTALLED_APPS = ['tickwheel.django']\nDATABASES = {json.dumps({'default': self.settings})}\n"
        (directory / "project_settings.py").write_text(settings)
        return [sys.executable, "-m", "django", "tickwheel_relay", "--settings=project_settings"]
