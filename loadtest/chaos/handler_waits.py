"""The wait that a payload asks of its handler. It is noted as it begins and as it ends, in every attempt.

The last release loads this module too, so it imports nothing that came with waits.
"""

import asyncio
import time
from typing import Any

import tickwheel
from loadtest.chaos.ledger import now
from loadtest.chaos.notes import CHILD_FAILED, WaitBegan, WaitEnded
from tickwheel import Job

# An attempt goes on for this long after its wait, so that a signal or a child's ending often comes after the wait has
# looked for it, and before the job is suspended.
LINGER_SECONDS = 0.05


async def wait_in_task(job: Job[Any]) -> None:
    try:
        _note_end(job, await _begin(job))
    except tickwheel.ChildFailed:
        _note_end(job, CHILD_FAILED)
    finally:
        await asyncio.sleep(LINGER_SECONDS)


def wait_in_thread(job: Job[Any]) -> None:
    try:
        _note_end(job, _begin(job))
    except tickwheel.ChildFailed:
        _note_end(job, CHILD_FAILED)
    finally:
        time.sleep(LINGER_SECONDS)


def _begin(job: Job[Any]) -> Any:
    wait = job.payload["wait"]
    kind, seconds = wait["kind"], wait.get("seconds")
    job.state.note(WaitBegan(job.id, kind, now(), seconds))
    if kind == "sleep":
        return job.sleep(kind, seconds)
    if kind == "signal":
        return job.wait_for(kind, seconds)
    if len(wait["payloads"]) == 1:
        return job.call(kind, "async", wait["payloads"][0], **wait["fields"])
    return job.map(kind, "async", wait["payloads"], **wait["fields"])


def _note_end(job: Job[Any], value: Any) -> None:
    job.state.note(WaitEnded(job.id, now(), value))
