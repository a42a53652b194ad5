"""What the executors run: one handler, which notes what it does."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from loadtest.chaos.ledger import Ended, Ledger, Stalled, Started, now
from tickwheel import App, Job

_TICK_SECONDS = 0.05
_STALL_SECONDS = 0.25

app = App(name="chaos")


@app.lifespan
async def open_ledger() -> AsyncIterator[Ledger]:
    ledger = Ledger(Path(os.environ["CHAOS_LEDGERS"]))
    watching = asyncio.create_task(_note_stalls(ledger))
    yield ledger
    watching.cancel()


@app.handler("work")
async def work(job: Job[Any]) -> None:
    """Take the payload's `seconds`, and fail on the first `failures` attempts."""
    ledger, payload, pid, how = job.state, job.payload, os.getpid(), "stopped"
    nominal = job.scheduled_at.timestamp() if job.schedule else 0
    ledger.note(Started(job.id, job.attempt, pid, now(), payload.get("number"), job.schedule, nominal))
    try:
        if "seconds" in payload:
            await asyncio.sleep(payload["seconds"])
        how = "failed" if job.attempt <= payload.get("failures", 0) else "done"
    finally:
        ledger.note(Ended(job.id, job.attempt, pid, now(), how))
    if how == "failed":
        raise RuntimeError("failing as its payload asks")


async def _note_stalls(ledger: Ledger) -> None:
    before = now()
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        if (after := now()) - before > _STALL_SECONDS:
            ledger.note(Stalled(os.getpid(), before, after))
        before = after
