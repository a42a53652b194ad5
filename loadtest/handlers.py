"""The benchmarks' handlers. They only note when they started, as three doubles: a number, the due time and the time."""

import asyncio
import os
import threading
import time
from array import array
from collections import deque
from pathlib import Path

from tickwheel import App, Job

app = App()
_starts: deque[tuple[float, float, float]] = deque()


@app.handler("noop")
async def noop(job: Job) -> None:
    _starts.append((job.payload["n"], job.payload["due"], time.time()))


@app.handler("occurrence")
async def occurrence(job: Job) -> None:
    _starts.append((job.payload["n"], job.scheduled_at.timestamp(), time.time()))


@app.handler("hold")
async def hold(job: Job) -> None:
    await noop(job)
    await asyncio.Event().wait()


@app.handler("half-fail")
async def half_fail(job: Job) -> None:
    if job.payload["n"] % 2:
        raise ValueError("every other job fails")


def _write_starts() -> None:
    with (Path(os.environ["BENCH_STARTS"]) / f"{os.getpid()}.bin").open("ab", buffering=0) as file:
        while True:
            time.sleep(0.2)
            file.write(array("d", [value for _ in range(len(_starts)) for value in _starts.popleft()]))


threading.Thread(target=_write_starts, daemon=True).start()
