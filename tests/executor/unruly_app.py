"""Handlers that stop half way, leave work behind, or do what could end their executor."""

import asyncio
import functools
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tickwheel import App, Job

app = App()
kept_tasks = set()


@app.lifespan
async def use_own_pool():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32, "apps"))
    yield


def note(name, text):
    with open(name, "a") as file:
        print(text, file=file)


def is_released(job):
    return Path(f"release-{job.id}").exists()


def work_until_released(job):
    note(f"pids-{job.id}", os.getpid())
    while not is_released(job):
        time.sleep(0.01)


async def await_release(job):
    note(f"pids-{job.id}", os.getpid())
    try:
        while not is_released(job):
            await asyncio.sleep(0.01)
    finally:
        note(f"ended-{job.id}", job.attempt)


@app.handler("noop")
async def noop(job: Job):
    pass


def copy_rows(job):
    note(f"pids-{job.id}", os.getpid())
    while job.attempt == 1:
        if job.stopping:
            return 98
        time.sleep(0.01)
    return 1000


@app.handler("copy.thread")
@app.handler("copy.process", process=True)
def copy_blocking(job: Job):
    return job.step("copy", copy_rows, job)


@app.handler("copy.async")
async def copy_async(job: Job):
    async def copy():
        note(f"pids-{job.id}", os.getpid())
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(600 if job.attempt == 1 else 0)
            return 1000
        return 98

    return await job.step("copy", copy)


@app.handler("copy.program", process=True)
def copy_with_a_program(job: Job):
    script = "echo 98; sleep 600" if job.attempt == 1 else "echo 1000"
    return job.step("copy", lambda: int(subprocess.run(["sh", "-c", script], capture_output=True).stdout))


@app.handler("charge_in_a_thread")
async def charge_in_a_thread(job: Job):
    in_a_thread = asyncio.to_thread
    if job.payload == "own pool":
        in_a_thread = functools.partial(asyncio.get_running_loop().run_in_executor, ThreadPoolExecutor())
    try:
        await job.step("charge", in_a_thread, work_until_released, job)
    finally:
        Path(f"release-{job.id}").touch()


def save_place(job):
    time.sleep(1)
    note(f"saved-{job.id}", job.attempt)


@app.handler("save.thread")
@app.handler("save.process", process=True)
def save_blocking(job: Job):
    copy_rows(job)
    save_place(job)


@app.handler("save.async")
async def save_async(job: Job):
    try:
        await await_release(job)
    finally:
        await asyncio.to_thread(save_place, job)


@app.handler("terminate_child.thread")
@app.handler("terminate_child.process", process=True)
def terminate_child(job: Job):
    children = [multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]) for _ in range(5)]
    for child in children:
        child.start()
        child.terminate()
        child.join(20)
    return [child.exitcode for child in children]


@app.handler("exit")
async def exit_in_a_task(job: Job):
    async def leave():
        if job.payload == "interrupt":
            raise KeyboardInterrupt
        sys.exit(3)

    await asyncio.wait_for(leave(), 60)


@app.handler("hold")
async def hold(job: Job):
    await await_release(job)


def plain_decorator(function):
    return functools.wraps(function)(lambda job: function(job))


async def hold_in_a_step(job: Job):
    assert threading.current_thread() is threading.main_thread()
    await job.step("hold", await_release, job)


app.handler("hold.decorated")(plain_decorator(hold_in_a_step))
app.handler("hold.hidden")(lambda job: hold_in_a_step(job))


@app.handler("in_a_thread")
async def in_a_thread(job: Job):
    loop = asyncio.get_running_loop()
    if job.payload == "own pool":
        await loop.run_in_executor(ThreadPoolExecutor(), work_until_released, job)
    else:
        await asyncio.wait_for(asyncio.to_thread(work_until_released, job), job.payload)


async def fail_once_started(job):
    while not Path(f"pids-{job.id}").exists():
        await asyncio.sleep(0.01)
    raise ConnectionError


@app.handler("leave_task")
async def leave_task(job: Job):
    await asyncio.gather(await_release(job), fail_once_started(job))


@app.handler("shield_task")
async def shield_task(job: Job):
    await asyncio.gather(asyncio.shield(await_release(job)), fail_once_started(job))


@app.handler("keep_thread")
async def keep_thread(job: Job):
    kept_tasks.add(asyncio.create_task(asyncio.to_thread(work_until_released, job)))
    await asyncio.sleep(0)


@app.handler("name_pool")
async def name_pool(job: Job):
    return await asyncio.to_thread(lambda: threading.current_thread().name)


@app.handler("keep_task")
async def keep_task(job: Job):
    kept_tasks.add(asyncio.create_task(await_release(job)))


@app.handler("leave_program.async")
async def leave_program_async(job: Job):
    await asyncio.create_subprocess_shell(f"sleep 600 & echo $$ $! > pids-{job.id}; wait")
    await fail_once_started(job)


@app.handler("leave_program.process", process=True)
def leave_program_blocking(job: Job):
    note(f"pids-{job.id}", subprocess.Popen(["sleep", "600"]).pid)
    raise ConnectionError


@app.handler("run_program")
def run_program(job: Job):
    script = f"trap '' TERM; /bin/sleep 600 & echo $$ $! > pids-{job.id}; wait"
    subprocess.run(["/bin/sh", "-c", script], env={}, start_new_session=True)
    note(f"ended-{job.id}", job.attempt)


@app.handler("hoard")
async def hoard(job: Job):
    rows = b"x" * 2_000_000

    async def fail():
        raise ValueError(len(rows))

    try:
        await asyncio.wait_for(fail(), 60)
    except ValueError:
        if job.payload == "raise":
            raise
