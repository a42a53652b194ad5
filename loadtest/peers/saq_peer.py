"""SAQ on uvloop, keeping no results."""

import asyncio

import uvloop
from saq import Queue, Worker

from loadtest.harness.recorder import note_start, start_writing
from loadtest.peers.adapter import REDIS_URL, TUNING, batches, is_worker

# With only one try, a job whose worker dies is not run again.
_OPTIONS = {"retries": 3, "ttl": -1}


async def task(context: object, *, n: int, due: float, pad: str) -> None:
    note_start(n, due)


async def work(queue: Queue) -> None:
    start_writing()
    await Worker(queue, [task], **TUNING).start()


async def submit(queue: Queue) -> None:
    for jobs, is_delayed in batches():  # this peer has no bulk call
        await asyncio.gather(
            *(queue.enqueue("task", kwargs=job, scheduled=job["due"] if is_delayed else 0, **_OPTIONS) for job in jobs)
        )


async def main() -> None:
    await (work if is_worker() else submit)(Queue.from_url(REDIS_URL))


if __name__ == "__main__":
    uvloop.run(main())
