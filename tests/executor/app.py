"""Handlers of every kind for the runners' tests. They leave their traces as files in the working directory."""

import asyncio
import contextvars
import multiprocessing
import os
import signal
import subprocess
import threading
import time
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from tickwheel import Abort, App, Job, Retry

app = App()
wrapped_job = contextvars.ContextVar("wrapped_job")


class Order(BaseModel):
    day: date
    count: int


def note(name, text):
    with open(name, "a") as file:
        print(text, file=file)


@app.lifespan
def lifespan():
    note(f"lifespan-{os.getpid()}", "entered")
    yield {"pid": os.getpid(), "thread": threading.get_ident()}
    note(f"lifespan-{os.getpid()}", "left")


@app.around
def around(job):
    wrapped_job.set(job.id)
    try:
        yield
    finally:
        note(f"around-{job.id}", os.getpid())


def in_every_kind(function):
    """Registers `NAME.async`, `NAME.thread` and `NAME.process`."""

    async def coroutine(job):
        return function(job)

    coroutine.__annotations__ = function.__annotations__
    app.handler(f"{function.__name__}.async")(coroutine)
    app.handler(f"{function.__name__}.thread")(function)
    app.handler(f"{function.__name__}.process", process=True)(function)


@in_every_kind
def describe(job: Job):
    return {
        "pid": os.getpid(),
        "state_pid": job.state["pid"],
        "shares_thread_with_lifespan": job.state["thread"] == threading.get_ident(),
        "wrapped_job": wrapped_job.get(),
        "fields": [job.id, job.payload, job.attempt, job.scheduled_at, job.tenant, job.key, job.idempotency_key],
    }


@in_every_kind
def typed(job: Job[Order]):
    return job.payload.model_copy(update={"count": job.payload.day.year + job.payload.count})


@in_every_kind
def unrecordable(job: Job):
    return {"set": {1}, "nan": float("nan"), "huge": "x" * 300_000}[job.payload]


@in_every_kind
def raises(job: Job):
    raise {"retry": Retry(after=3600), "abort": Abort("no use"), "error": KeyError("colour")}[job.payload]


def charge(job):
    note(f"charges-{job.id}", job.attempt)
    return {"set"} if job.payload == "set" else ("receipt", job.attempt)


def after_charge(job, receipt):
    if job.attempt == 1:
        raise ConnectionError("the mail server is away")
    return receipt


@app.handler("steps.async")
async def steps_async(job: Job):
    return after_charge(job, await job.step("charge", asyncio.to_thread, charge, job))


@app.handler("steps.thread")
@app.handler("steps.process", process=True)
def steps_blocking(job: Job):
    return after_charge(job, job.step("charge", charge, job))


@app.handler("crash", process=True)
def crash(job: Job):
    if job.payload == "exit":
        os._exit(7)
    # The forked child inherits the connection to the executor, which must not hide the crash.
    multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]).start()
    os.kill(os.getpid(), signal.SIGKILL)


@app.handler("obedient", process=True)
def obedient(job: Job):
    note(f"pids-{job.id}", os.getpid())
    while not job.stopping and not Path(f"release-{job.id}").exists():
        time.sleep(0.01)
    note(f"stopping-{job.id}", job.stopping)


@app.handler("stubborn.process", process=True)
def stubborn(job: Job):
    child = subprocess.Popen(["sleep", "600"])
    note(f"pids-{job.id}", f"{os.getpid()} {child.pid}")
    time.sleep(600)


@app.handler("block_loop")
async def block_loop(job: Job):
    time.sleep(job.payload)
