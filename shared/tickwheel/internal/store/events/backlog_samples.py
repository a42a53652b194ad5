"""The history of the backlog: one sample in each step of the activity counters, which expires with them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from tickwheel.errors import Unavailable
from tickwheel.internal.store.events.counters import EVERY_TENANT, KEEP_ACTIVITY_MS, STEP_MS, activity_counters
from tickwheel.internal.store.events.outbox import Outbox
from tickwheel.internal.store.redis.shards import Shards

# Many jobs fall due on a round second, and would look like a backlog just then.
_INTO_STEP_MS = 3500


async def sample_backlog(shards: Shards, owned: Iterable[int]) -> float:
    """Take the present step's sample, and return the seconds until the next."""
    # The shards take turns, because with many queues one command for them all would hold Redis too long.
    for shard in sorted(owned):
        with suppress(Unavailable):  # the history then has a gap
            await shards.run("events/sample_backlog", shard, step_ms=STEP_MS, keep_ms=KEEP_ACTIVITY_MS)
    return (_INTO_STEP_MS - shards.clock.now()) % STEP_MS / 1000


async def sampled_steps(shards: Shards, steps: Sequence[int]) -> set[int]:
    """Return the steps in which every shard took a sample."""
    marks = await Outbox(shards).read_counters([activity_counters(EVERY_TENANT, step) for step in steps])
    return {step for step, mark in zip(steps, marks, strict=True) if mark.get("sampled") == shards.count}
