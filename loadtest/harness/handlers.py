"""Tickwheel's handlers for the benchmarks."""

import asyncio
from datetime import UTC, datetime

from loadtest.harness.members import run_member
from loadtest.harness.recorder import note_start, start_writing
from tickwheel import App, Job

app = App()
start_writing()


@app.handler("noop")
async def noop(job: Job) -> None:
    note_start(job.payload["n"], job.payload["due"])


@app.handler("plain-def")
def plain_def(job: Job) -> None:
    note_start(job.payload["n"], job.payload["due"])


@app.handler("await-50-ms")
async def await_50_ms(job: Job) -> None:
    note_start(job.payload["n"], job.payload["due"])
    await asyncio.sleep(0.05)


@app.handler("member")
async def member(job: Job) -> int:
    return run_member(job.payload["n"], job.results.values())


@app.handler("sleeper")
async def sleeper(job: Job) -> None:
    await job.sleep("until-due", datetime.fromtimestamp(job.payload["due"], UTC))
    note_start(job.payload["n"], job.payload["due"])


@app.handler("occurrence")
async def occurrence(job: Job) -> None:
    note_start(job.payload["n"], job.scheduled_at.timestamp())


@app.handler("hold")
async def hold(job: Job) -> None:
    note_start(job.payload["n"], job.payload["due"])
    await asyncio.Event().wait()


@app.handler("half-fail")
async def half_fail(job: Job) -> None:
    if job.payload["n"] % 2:
        raise ValueError("every other job fails")
