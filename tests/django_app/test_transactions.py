"""Enqueueing a task inside a transaction."""

from contextlib import suppress
from functools import partial
from unittest.mock import patch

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


def test_a_backend_for_tests_gets_its_task_at_the_commit(tasks, database):
    task = tasks.of_another_backend

    for ending in ("rollback", "commit"):
        with suppress(ZeroDivisionError), transaction.atomic():
            assert Outbox().enqueue(task, [ending], {"a": 1}).startswith("outbox-")
            assert task.get_backend().results == []
            if ending == "rollback":
                raise ZeroDivisionError

    assert [(result.args, result.kwargs) for result in task.get_backend().results] == [(["commit"], {"a": 1})]


def test_the_outbox_refuses_a_task_of_any_other_backend(tasks):
    from tickwheel.django.tasks_api import BaseTaskBackend

    class Other(BaseTaskBackend):
        def enqueue(self, task, args, kwargs): ...

    elsewhere = patch.object(type(tasks.echo), "get_backend", return_value=Other("default", {}))
    with elsewhere, pytest.raises(InvalidInput, match="belongs to the backend 'default'"):
        Outbox().enqueue(tasks.echo)
    with pytest.raises(InvalidInput, match="give a function that has @task"):
        Outbox().enqueue(tasks.not_a_task)


@pytest.mark.parametrize("name", ["echo", "of_another_backend"])
@pytest.mark.parametrize("arguments", [(17,), ("text",), ({"id": 17},), ([], [17])])
def test_the_outbox_refuses_arguments_that_the_task_could_not_be_called_with(tasks, name, arguments):
    with pytest.raises(InvalidInput, match="as a list and a dict"):
        Outbox().enqueue(getattr(tasks, name), *arguments)
