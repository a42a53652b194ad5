"""Speaking to Redis for an executor that cannot. Its guard runs this as a program, since the guard has no Redis client.

The arguments are the executor's id, its process id, and what has happened:

    lost      It has died. Its jobs count a lost lease, and run again at once rather than when their leases end.
    released  It ended itself because it could not reach Redis, which costs its jobs nothing.
    silent    Its lease keeper has not run for seconds, as when a handler holds Python's lock in a long C call.
"""

import asyncio
import logging
import signal
import sys
from contextlib import suppress

import psutil

from tickwheel.errors import TickwheelError
from tickwheel.internal.model import outcomes
from tickwheel.internal.runtime.environment import load_settings
from tickwheel.internal.runtime.logs import set_up_logs
from tickwheel.internal.runtime.loops import persist
from tickwheel.internal.store import Store
from tickwheel_executor.lease_terms import LeaseTerms

log = logging.getLogger("tickwheel_executor.stand_in")

# After this the leases are left to run out. A new process may first have to sit out the wait for a lost replica.
_PATIENCE_SECONDS = 8
_BUSY_LEASE_MS = 30_000
_OUTCOMES = {
    "lost": outcomes.interrupted("lost", "its executor died"),
    "released": outcomes.interrupted("released", "its executor could not reach Redis"),
}


async def stand_in(executor_id: str, event: str) -> None:
    store, count = Store(load_settings()), 0

    async def on_shard(shard: int) -> None:
        nonlocal count
        async for ids, leases in store.attempts.leased_to(shard, executor_id):
            if event == "silent":
                await store.attempts.renew(
                    shard, ids, leases, round(LeaseTerms.of(None).seconds * 1000), _BUSY_LEASE_MS
                )
            else:
                await store.attempts.finish(shard, ids, leases, [_OUTCOMES[event]] * len(ids))
            count += len(ids)

    async def on_shard_until_done(shard: int) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(persist("standing in", lambda: on_shard(shard)), _PATIENCE_SECONDS)

    try:
        await asyncio.gather(*map(on_shard_until_done, store.shards.all))
    finally:
        await store.close()
    if count and event == "silent":
        log.warning("executor %s is too busy to renew leases, so its guard has extended %d", executor_id, count)
    elif count:
        log.warning("executor %s has ended, so its guard has handed on its %d jobs", executor_id, count)


def _is_working(pid: int) -> bool:
    with suppress(psutil.Error):
        return psutil.Process(pid).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    return False


if __name__ == "__main__":
    _, executor_id, pid, event = sys.argv
    # It ignores SIGTERM, as the guard does, so it must end by itself whatever happens.
    signal.alarm(3 * _PATIENCE_SECONDS)
    set_up_logs("executor")
    # An outage would otherwise be logged once for each shard.
    logging.getLogger(persist.__module__).setLevel(logging.ERROR)
    if event != "silent" or _is_working(int(pid)):
        try:
            asyncio.run(stand_in(executor_id, event))
        except TickwheelError as error:
            log.warning("the guard of executor %s could not act for it: %s", executor_id, error)
