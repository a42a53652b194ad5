"""Docket on uvloop, keeping no results."""

from datetime import timedelta

import uvloop
from docket import Docket, Worker

from loadtest.harness.recorder import start_writing
from loadtest.peers.adapter import REDIS_URL, TUNING, batches, due_time, handle_async, is_worker


async def work(docket: Docket) -> None:
    poll = timedelta(milliseconds=TUNING["poll_ms"])
    polling = {"scheduling_resolution": poll, "minimum_check_interval": poll}
    async with Worker(docket, concurrency=TUNING["concurrency"], **polling) as worker:
        start_writing()
        await worker.run_forever()


async def submit(docket: Docket) -> None:
    for jobs, is_delayed in batches():
        if is_delayed:
            await docket.add_many(docket.call(handle_async, when=due_time(job))(job) for job in jobs)
        else:
            await docket.add(handle_async)(jobs[0])


async def main() -> None:
    async with Docket(url=REDIS_URL, execution_ttl=timedelta(0)) as docket:
        docket.register(handle_async)
        await (work if is_worker() else submit)(docket)


if __name__ == "__main__":
    uvloop.run(main())
