"""Handlers that wait, in each of the three kinds."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from tickwheel import Abort, App, ChildFailed, Job, Retry

app = App(name="waiting")


def note(job, what):
    with (Path(os.environ["LEDGER"]) / f"notes-{job.id}").open("a") as file:
        file.write(f"{what}\n")


@app.handler("double")
async def double(job: Job):
    if job.payload == "bad" and not (Path(os.environ["LEDGER"]) / f"mended-{job.id}").exists():
        raise Abort("it is bad")
    return job.payload * 2


@app.handler("all.async")
async def all_async(job: Job):
    await job.step("first", note, job, "step")
    try:
        await job.sleep("nap", 0.05)
    except Exception:
        note(job, "caught")
    paid, late = await job.wait_for("paid"), await job.wait_for("late", timeout=0.05)
    return [paid, late, await job.call("one", "double", 21), await job.map("many", "double", [1, 2, 3]), job.results]


def all_blocking(job: Job):
    job.step("first", note, job, "step")
    try:
        job.sleep("nap", 0.05)
    except Exception:
        note(job, "caught")
    paid, late = job.wait_for("paid"), job.wait_for("late", timeout=0.05)
    return [paid, late, job.call("one", "double", 21), job.map("many", "double", [1, 2, 3]), job.results]


app.handler("all.thread")(all_blocking)
app.handler("all.process", process=True)(all_blocking)


@app.handler("catches", process=True)
def catches(job: Job):
    try:
        job.map("many", "double", [1, "bad", "bad"])
    except ChildFailed as error:
        return [str(error), error.ending, sorted(error.failures)]


@app.handler("calls")
async def calls(job: Job):
    return await job.call("child", **job.payload)


@app.handler("together")
async def together(job: Job):
    return await asyncio.gather(job.wait_for("go"), job.call("a", "double", 1), job.map("none", "double", []))


def polls(job: Job):
    if job.attempt < 3:
        raise Retry("not ready", after=job.payload, counts=False)
    return [job.tags, job.max_retries]


async def polls_async(job: Job):
    return polls(job)


app.handler("polls.async")(polls_async)
app.handler("polls.thread")(polls)
app.handler("polls.process", process=True)(polls)


@app.handler("flaky")
async def flaky(job: Job):
    if job.attempt == 1:
        raise Abort("not the first time")
    return job.attempt


@app.handler("falls_back", process=True)
def falls_back(job: Job):
    with suppress(ChildFailed):
        return job.call("preferred", "flaky")
    return ["fallback", job.call("fallback", "flaky")]


@app.handler("calls_two")
async def calls_two(job: Job):
    return await asyncio.gather(job.call("a", "flaky"), job.call("b", "calls", {"type": "flaky"}, max_retries=0))


@app.handler("bills")
async def bills(job: Job):
    """Its step `rate` gives bytes in the first attempt, which cannot be stored."""
    first = await job.step("first", lambda: job.attempt)
    return [first, await job.step("rate", lambda: b"" if job.attempt == 1 else job.attempt)]
