"""The executors' app. A job's type names the kind of handler that runs it."""

import asyncio
import os
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from loadtest.chaos.handler_waits import wait_in_task, wait_in_thread
from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.notes import Given
from loadtest.chaos.work import TICK_SECONDS, Heartbeat, Work, open_ledger
from tickwheel import App, Job

app = App(name="chaos")


@app.lifespan
async def keep_ledger() -> AsyncIterator[Ledger]:
    ledger = open_ledger()
    # A worker process has this lifespan too, but its heartbeat comes from its job.
    is_executor = os.getppid() == int(os.environ["CHAOS_SUPERVISOR_PID"])
    beating = asyncio.create_task(_beat(Heartbeat(ledger, now()))) if is_executor else None
    yield ledger
    if beating:
        beating.cancel()


@app.handler("async")
async def in_task(job: Job[Any]) -> str | None:
    work = _work_of(job, os.getpid())
    with work.noted():
        if "wait" in job.payload:
            await wait_in_task(job)
        while (left := work.seconds_left()) > 0:
            await asyncio.sleep(min(max(left, 0.001), 1))
    return _answer(job)


@app.handler("thread")
def in_thread(job: Job[Any]) -> str | None:
    return _run_blocking(job, os.getpid())


@app.handler("process", process=True)
def in_process(job: Job[Any]) -> str | None:
    return _run_blocking(job, os.getppid())


def _run_blocking(job: Job[Any], owner: int) -> str | None:
    wait = partial(wait_in_thread, job) if "wait" in job.payload else None
    _work_of(job, owner).run_blocking(lambda: job.stopping, wait)
    return _answer(job)


def _answer(job: Job[Any]) -> str | None:
    if not job.payload.get("answers"):
        return None
    job.state.note(Given(job.id, now(), list(job.results.values())))
    return job.id


def _work_of(job: Job[Any], owner: int) -> Work:
    occurrence = {"schedule": job.schedule, "scheduled_at": job.scheduled_at.timestamp()} if job.schedule else {}
    return Work.starting(job.state, job.id, job.attempt, job.payload, handler=job.type, owner=owner, **occurrence)


async def _beat(heartbeat: Heartbeat) -> None:
    while True:
        await asyncio.sleep(TICK_SECONDS)
        heartbeat.beat()
