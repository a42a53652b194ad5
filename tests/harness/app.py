"""Handlers for tests. Each notes its runs in a ledger outside Redis and Kafka, which `Cluster.ledger` reads."""

import asyncio
import ctypes
import json
import os
import signal
import time
from pathlib import Path

from tickwheel import Abort, App, Job, Retry

app = App(name="tests")
_directory = Path(os.environ["LEDGER"])
_ledger = os.open(_directory / f"ledger-{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def note(job, what="start"):
    entry = {
        "what": what,
        "at": time.time(),
        "id": job.id,
        "type": job.type,
        "attempt": job.attempt,
        "pid": os.getpid(),
        "due": job.scheduled_at.timestamp(),
        "payload": job.payload,
        "tenant": job.tenant,
        "key": job.key,
        "schedule": job.schedule,
        "idempotency_key": job.idempotency_key,
    }
    os.write(_ledger, json.dumps(entry).encode() + b"\n")


@app.handler("noop")
async def noop(job: Job):
    note(job)


@app.handler("echo")
async def echo(job: Job):
    note(job)
    return job.payload


@app.handler("sleep")
async def sleep(job: Job):
    """The payload is seconds."""
    note(job)
    try:
        await asyncio.sleep(job.payload)
    finally:
        note(job, "end")


@app.handler("hold")
async def hold(job: Job):
    """Runs until a file named by the payload appears in the cluster's directory."""
    note(job)
    try:
        while not (_directory / job.payload).exists():
            await asyncio.sleep(0.05)
    finally:
        note(job, "end")


@app.handler("fail")
async def fail(job: Job):
    """Fails its first `payload["times"]` attempts, or all of them."""
    note(job)
    if job.attempt <= (job.payload or {}).get("times", job.attempt):
        raise ValueError(f"attempt {job.attempt} went wrong")
    return job.payload


@app.handler("retry")
async def retry(job: Job):
    note(job)
    if job.attempt == 1:
        raise Retry(after=job.payload)


@app.handler("abort")
async def abort(job: Job):
    note(job)
    raise Abort("no use trying again")


@app.handler("convert")
async def convert(job: Job):
    """Its step `rate` records a bad value in the first attempt. The payload names another step."""
    other = await job.step(job.payload or "invoice", lambda: job.attempt)
    if (rate := await job.step("rate", lambda: job.attempt - 1)) == 0:
        raise Abort("the rate is 0")
    return [other, rate]


class Unspeakable(Abort):
    def __init__(self):
        pass


@app.handler("odd_failure")
def odd_failure(job: Job):
    raise {"wrapped": Abort(KeyError("gone")), "positional": Retry(60), "unspeakable": Unspeakable()}[job.payload]


@app.handler("blocking")
def blocking(job: Job):
    """Sleeps in a thread for the payload's seconds, or until it is told to stop."""
    note(job)
    deadline = time.monotonic() + (job.payload or 0)
    while time.monotonic() < deadline and not job.stopping:
        time.sleep(0.01)
    note(job, "end")
    return job.payload


@app.handler("stubborn")
def stubborn(job: Job):
    """Sleeps in a thread through its first attempt, whatever it is told."""
    note(job)
    time.sleep(job.payload if job.attempt == 1 else 0)
    note(job, "end")


@app.handler("block_loop")
async def block_loop(job: Job):
    note(job)
    time.sleep(job.payload)


@app.handler("hog")
def hog(job: Job):
    """Holds Python's lock for the payload's seconds, as a long call into C does."""
    note(job)
    ctypes.PyDLL(None).sleep(job.payload)


@app.handler("poison")
async def poison(job: Job):
    note(job)
    os.kill(os.getpid(), signal.SIGKILL)
