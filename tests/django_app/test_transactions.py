"""Enqueueing a task inside a transaction."""

from contextlib import suppress
from functools import partial

import pytest
from django.core.management import call_command
from django.db import connections, transaction

from tickwheel import InvalidInput
from tickwheel.django import Outbox


@pytest.fixture
def database(shop, tasks, monkeypatch):
    configured = connections.configure_settings({"default": {**shop.database}})["default"]
    monkeypatch.setitem(connections.settings, "default", configured)
    connections["default"] = connections.create_connection("default")
    call_command("migrate", verbosity=0)
    yield
    connections["default"].close()
    del connections["default"]


def test_only_on_commit_and_the_outbox_follow_the_transaction(shop, tasks, database):
    task = tasks.of_another_backend.using(backend="patient")
    before = {job.id for job in shop.client.list_jobs(type=task.module_path)}

    for ending in ("rollback", "commit"):
        with suppress(ZeroDivisionError), transaction.atomic():
            task.enqueue("plain", ending)
            transaction.on_commit(partial(task.enqueue, "on_commit", ending))
            Outbox().enqueue(task, ["outbox", ending])
            if ending == "rollback":
                raise ZeroDivisionError
    call_command("tickwheel_relay", "--once")

    jobs = [job for job in shop.client.list_jobs(type=task.module_path) if job.id not in before]
    assert sorted(" ".join(job.payload["args"]) for job in jobs) == [
        "on_commit commit",
        "outbox commit",
        "plain commit",
        "plain rollback",
    ]
    assert {job.max_retries for job in jobs} == {7}
    shop.client.cancel_many(type=task.module_path)


def test_the_outbox_refuses_a_task_of_another_backend(tasks):
    with pytest.raises(InvalidInput, match="belongs to the backend 'dummy'"):
        Outbox().enqueue(tasks.of_another_backend)
