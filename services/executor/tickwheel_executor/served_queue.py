"""One tenant's queue, as this executor serves it."""

from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel_executor import metrics

_IN_TURN_MS = 500


class ServedQueue:
    def __init__(self, queue_id: str) -> None:
        self.id = queue_id
        self.tenant, self.name = split_queue_id(queue_id)
        # This counts the slots that the queue's jobs fill or have reserved.
        self.running = 0
        self.claims_under_way = 0
        self._in_turn_until_ms = 0.0
        self.lateness = metrics.LATENESS.labels(self.tenant, self.name)
        self.duration = metrics.DURATION.labels(self.tenant, self.name)
        self.outcomes = {
            kind: metrics.ATTEMPTS.labels(self.tenant, self.name, kind)
            for kind in ("completed", "failed", "postponed", "suspended", "released", "lost", "stopped")
        }

    def note_held_back(self, until_ms: float) -> None:
        """Note that a rate limit or a pause has refused a claim."""
        self._in_turn_until_ms = until_ms + _IN_TURN_MS

    def may_claim(self, now_ms: float) -> bool:
        """Claims on several shards would race for a rate limit's few starts, which must go to the oldest jobs."""
        return not self.claims_under_way or now_ms > self._in_turn_until_ms
