"""One tenant's queue, as this executor serves it."""

from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel_executor import metrics


class ServedQueue:
    def __init__(self, queue_id: str) -> None:
        self.id = queue_id
        self.tenant, self.name = split_queue_id(queue_id)
        # This counts the slots that the queue's jobs fill or have reserved.
        self.running = 0
        self.lateness = metrics.LATENESS.labels(self.tenant, self.name)
        self.duration = metrics.DURATION.labels(self.tenant, self.name)
        self.outcomes = {
            kind: metrics.ATTEMPTS.labels(self.tenant, self.name, kind)
            for kind in ("completed", "failed", "released", "lost", "stopped")
        }
