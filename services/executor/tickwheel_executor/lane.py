"""One tenant's queue, as this executor serves it."""

from tickwheel.internal.model.queue_ids import split_lane
from tickwheel_executor import metrics


class Lane:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tenant, self.queue_name = split_lane(name)
        # Slots that its jobs fill or have been promised.
        self.running = 0
        self.lateness = metrics.LATENESS.labels(self.tenant, self.queue_name)
        self.duration = metrics.DURATION.labels(self.tenant, self.queue_name)
        self.outcomes = {
            kind: metrics.ATTEMPTS.labels(self.tenant, self.queue_name, kind)
            for kind in ("completed", "failed", "released", "lost", "stopped")
        }
