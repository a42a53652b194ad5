import asyncio
import json
import logging
import os
import time
from importlib import import_module
from pathlib import Path

from asgiref.sync import sync_to_async
from django.db import connections, transaction
from django.utils.functional import SimpleLazyObject

from tickwheel import Retry
from tickwheel.django import app
from tickwheel.django.tasks_api import PACKAGE, signals

task = import_module(PACKAGE).task
# Looking for tasks must not touch this.
lazy = SimpleLazyObject(lambda: 1 / 0)


class Gateway:
    class Declined(Exception):
        pass


def note(**fields):
    """The cluster's `ledger` reads these."""
    with Path(os.environ["LEDGER"], f"ledger-{os.getpid()}").open("a") as ledger:
        ledger.write(json.dumps({"at": time.time(), **fields}) + "\n")


def note_signal(sender, signal, task_result, **_):
    if "LEDGER" in os.environ:
        # Only a thread with no event loop may use the database.
        backend_pid("default")
        errors = [each.exception_class_path for each in task_result.errors]
        note(what="signal", id=task_result.id, sender=sender.__name__, status=task_result.status, errors=errors)
        if task_result.kwargs.get("upset_receiver"):
            raise RuntimeError("the receiver failed")


signals.task_started.connect(note_signal)
signals.task_finished.connect(note_signal)


@task
def echo(*args, **kwargs):
    return args, kwargs


@task(queue_name="mail", priority=5)
async def echo_async(*args, **kwargs):
    return args, kwargs


@task(backend="dummy")
def of_another_backend():
    return "ran"


@task
def fail(how):
    if how == "exit":
        raise SystemExit("enough")
    if how == "declined":
        raise Gateway.Declined("no funds\nValueError: only a line of the message")
    return {"object": object(), "nan": float("nan"), "huge": "x" * 300_000}[how]


@task
def crash():
    os._exit(9)


@task(takes_context=True)
def outstay(context):
    while not context.job.stopping:
        time.sleep(0.01)
    return "too late"


def _flaky(context):
    result = context.task_result
    if context.attempt == 1:
        raise Gateway.Declined("try again")
    return {
        "pid": os.getpid(),
        "id": result.id,
        "status": result.status,
        "priority": result.task.priority,
        "errors": [[each.exception_class_path, each.traceback] for each in result.errors],
        "worker_ids": result.worker_ids,
        "times": [each.isoformat() for each in (result.enqueued_at, result.started_at, result.last_attempted_at)],
    }


@task(takes_context=True)
def flaky(context):
    return _flaky(context)


@task(takes_context=True)
async def flaky_async(context):
    return _flaky(context)


@task(takes_context=True)
def flaky_process(context):
    return _flaky(context)


@task(takes_context=True)
def wait_for_approval(context):
    if context.attempt == 1:
        raise Retry(after=0, counts=False)
    context.job.progress(0.5, "asking")
    logging.getLogger(__name__).info("asked")
    return context.job.wait_for("approval")


def not_a_task():
    note(what="trespass")


def backend_pid(alias):
    with connections[alias].cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


@task
def connect_task(alias):
    return backend_pid(alias)


def _connect(job):
    return backend_pid(job.payload)


app.handler("connect")(_connect)
app.handler("connect_process", process=True)(_connect)


@app.handler("connect_async")
async def connect_async(job):
    note(what="connected", pid=(pid := await sync_to_async(backend_pid)(job.payload["alias"])))
    while job.payload.get("stay"):
        await asyncio.sleep(60)
    return pid


@app.handler("leave_transaction_open")
def leave_transaction_open(job):
    transaction.atomic("kept").__enter__()
    return backend_pid("kept")


@app.handler("hold_thread")
def hold_thread(job):
    while not job.stopping:
        time.sleep(0.01)


@app.handler("count_queries")
def count_queries(job):
    backend_pid("kept")
    return len(connections["kept"].queries)
