"""Telling a producer whose submit made no job how the job that stands for it is doing."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tickwheel.errors import Unavailable
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.state import ENDED, STOP, unpack_state
from tickwheel.internal.store.jobs.submission import Accepted
from tickwheel_planner.job_views import status_of_state

_REMEDIES = {
    "cancelled": "use another key, or free this one: `tickwheel jobs cancel {id} --free-idempotency-key`",
    "deadletter": "use another key, or retry that job: `tickwheel jobs retry {id}`",
    "skipped": "use another key",
    "stopping": "use another key, or free this one: `tickwheel jobs cancel {id} --force --free-idempotency-key`",
}


async def describe_repeats(store: Store, repeats: Sequence[Accepted]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the further fields of each one's reply, and a warning if any of them will never run."""
    statuses, fates = {}, {}
    # Other jobs of the request have been stored, so its reply must go out all the same.
    with suppress(Unavailable):
        for id, packed in (await store.jobs.read_states(each.id for each in repeats)).items():
            statuses[id] = status_of_state(state := unpack_state(packed), store.clock.now())
            fates[id] = "stopping" if state.flags & STOP and state.status not in ENDED else statuses[id]
    fields = [{"status": statuses.get(each.id, "unknown"), "replayed": each.replayed} for each in repeats]
    ended = [each.id for each in repeats if not each.replayed and fates.get(each.id) in _REMEDIES]
    if not ended:
        return fields, []
    id, fate = ended[0], fates[ended[0]]
    which = "is being cancelled" if fate == "stopping" else f"has ended as {fate}"
    warning = f"nothing will run, because the idempotency_key belongs to job {id}, which {which}; "
    others = f" (and likewise for {len(ended) - 1:,} more of these jobs)" if ended[1:] else ""
    return fields, [warning + _REMEDIES[fate].format(id=id) + others]
