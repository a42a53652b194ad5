"""Handlers that log. LOGGING in the environment has the app set up `logging` in its own way."""

import asyncio
import contextvars
import logging
import logging.config
import multiprocessing
import os
import threading
import time
from pathlib import Path

from tickwheel import App, Job

if os.environ.get("LOGGING") == "own":
    logging.basicConfig(force=True)
    logging.config.dictConfig(
        {
            "version": 1,
            "disable_existing_loggers": False,
            "handlers": {"console": {"class": "logging.StreamHandler"}},
            "root": {"handlers": ["console"], "level": "WARNING"},
            "loggers": {"httpx": {"level": "DEBUG"}},
        }
    )

app = App()
log = logging.getLogger(__name__)


def blocking_kinds(function):
    app.handler(f"{function.__name__}.process", process=True)(function)
    return app.handler(f"{function.__name__}.thread")(function)


async def say(text):
    await asyncio.sleep(0)
    log.info(text)


@app.handler("chatter.async")
async def chatter_async(job: Job):
    log.info(f"{job.id} handler")
    await job.step("one", say, f"{job.id} step")
    await asyncio.create_task(say(f"{job.id} task"))
    await asyncio.to_thread(log.info, f"{job.id} thread")
    await asyncio.get_running_loop().run_in_executor(None, log.info, f"{job.id} pool")
    job.progress(1, job.id)


@blocking_kinds
def chatter(job: Job):
    log.info(f"{job.id} handler")
    job.step("one", log.info, f"{job.id} step")
    job.step("two", say, f"{job.id} task")
    asyncio.run(asyncio.to_thread(log.info, f"{job.id} thread"))
    job.progress(1, job.id)


@blocking_kinds
def stages(job: Job):
    """It fails once, sleeps, and then runs until its file is there."""
    log.info("attempt %d", job.attempt)
    if job.attempt == 1:
        raise ValueError("not yet")
    job.sleep("nap", 0.05)
    job.progress(0.4, "rendering")
    while not Path(f"release-{job.id}").exists() and not job.stopping:
        time.sleep(0.01)
    log.warning("stopping" if job.stopping else "released")


@app.handler("hang")
async def hang(job: Job):
    try:
        await asyncio.sleep(600)
    finally:
        log.info("tidied")


@app.handler("crash", process=True)
def crash(job: Job):
    child = multiprocessing.get_context("fork").Process(target=lambda: (log.info("child"), job.progress(1)))
    child.start()
    child.join()
    log.error("last words")
    os._exit(7)


@app.handler("haunt", process=True)
def haunt(job: Job):
    """It leaves a thread that logs for ever, in a worker that the next job gets."""

    async def go_on():
        while True:
            log.info("ghost")
            job.progress(0.5)
            await asyncio.sleep(0.005)

    if job.payload:
        threading.Thread(target=contextvars.copy_context().run, args=[asyncio.run, go_on()], daemon=True).start()
    time.sleep(0.05)
    return os.getpid()
