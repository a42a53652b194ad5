"""Taking a key's next job in the call that records the last one's outcome, which spares it the trip through Kafka."""

import time
from collections.abc import Callable

from tickwheel.errors import Unavailable
from tickwheel.internal.store.ids import new_lease_id
from tickwheel.internal.store.jobs.attempts import Handoff, Refused
from tickwheel_executor import metrics
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.finisher import Finish, finish_plainly
from tickwheel_executor.running_jobs import RunningJobs


class Handoffs:
    """`spare_slots` counts the slots that no other job is waiting for, so a busy key takes nobody's share."""

    def __init__(self, running_jobs: RunningJobs, spare_slots: Callable[[], int]) -> None:
        self._running_jobs = running_jobs
        self._spare_slots = spare_slots

    async def finish(self, finish: Finish, holders: list[Attempt]) -> Refused:
        if not (most := min(len(holders), self._spare_slots())):
            return await finish_plainly(finish)
        running_jobs, shard, queue = self._running_jobs, holders[0].lease.shard, holders[0].lease.queue
        handoff, sent = Handoff(queue.id, running_jobs.claimer, new_lease_id(), most), time.monotonic()
        running_jobs.slots.reserve(queue, most, running_jobs.has_thread_limit)
        try:
            try:
                refused, claimed = await finish(handoff)
                # Reserving comes first, so that the rescuer is not woken for a slot that stays in use.
                running_jobs.reserve_for(claimed.deliveries, queue)
            finally:
                running_jobs.slots.release(queue, most, running_jobs.has_thread_limit)
        except Unavailable:
            # The slots are not kept through an outage, so the repeat gives back whatever this try has leased.
            return await finish_plainly(finish, handoff)
        running_jobs.start_claimed(claimed, queue, shard, handoff.lease_id, sent)
        metrics.CLAIMS_VIA_HANDOFF.inc(len(claimed.deliveries))
        return refused
