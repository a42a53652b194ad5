"""An executor with no servers, which freezes as the handler of a job that holds a key begins."""

import asyncio
import os
import signal
import time
from types import SimpleNamespace

from tickwheel.internal.model.delivery import Delivery
from tickwheel_executor.lease_keeper import LeaseKeeper
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.slots import Slots


async def main():
    terms, store = LeaseTerms(1), SimpleNamespace(clock=SimpleNamespace(now=lambda: 0))
    runner = SimpleNamespace(uses_thread=False, start=lambda _: os.kill(os.getpid(), signal.SIGSTOP))
    running_jobs, guard = RunningJobs(store, "e", terms, {"freeze": runner}, Slots(1, None), None), Guard("e", terms)
    guard.keep_running()
    LeaseKeeper(None, running_jobs, guard, print)
    delivery = Delivery("job", 1, 1, 0, 0, 0, {"type": "freeze", "key": "k"})
    running_jobs.start([delivery], ServedQueue("default/default"), 0, "lease", time.monotonic(), False)


if __name__ == "__main__":
    asyncio.run(main())
