"""What holds back the due jobs of each queue."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tickwheel.internal.store.jobs.state import State, unpack_state
from tickwheel.internal.store.redis.shards import Shards


@dataclass
class HoldUps:
    active_schedules: int = 0
    # These give for each type how many jobs are parked, and when the first of them fell due.
    parked: Counter[str] = field(default_factory=Counter)
    parked_since_ms: dict[str, int] = field(default_factory=dict)
    # This is the job that has waited longest for a key, a key's rate or a planner.
    first_held: State | None = None


async def read_hold_ups(shards: Shards, queue_ids: Sequence[str]) -> dict[str, HoldUps]:
    """Shards that cannot be reached are left out, and so are queues that have nothing to tell."""
    found = defaultdict[str, HoldUps](HoldUps)
    for reply in (await shards.sweep("queries/hold_ups", shards.all, queue_ids=queue_ids)).values():
        for queue_id, active, parked, packed in reply:
            queue = found[queue_id.decode()]
            queue.active_schedules += active
            for raw_type, count, due_ms in parked:
                queue.parked[type := raw_type.decode()] += count
                queue.parked_since_ms[type] = min(due_ms, queue.parked_since_ms.get(type, due_ms))
            state = unpack_state(packed) if packed else None
            if state and (queue.first_held is None or state.due_ms < queue.first_held.due_ms):
                queue.first_held = state
    return dict(found)
