"""An estimate of Redis's clock, the only one that decides anything."""

import time


class RedisClock:
    """Follows the times that replies carry. It errs on the early side, and ignores the host's own wall clock."""

    def __init__(self) -> None:
        self._offset_ms = 0.0

    def observe(self, redis_ms: float, sent: float, received: float) -> None:
        """Adjust to a time that Redis reported at some moment between two readings of `time.monotonic`."""
        at_least, at_most = redis_ms - received * 1000, redis_ms - sent * 1000
        if not at_least <= self._offset_ms <= at_most:
            self._offset_ms = at_least

    def now(self) -> float:
        return time.monotonic() * 1000 + self._offset_ms

    def seconds_until(self, at_ms: float) -> float:
        return max(0.0, (at_ms - self.now()) / 1000)

    def skew_ms(self) -> int:
        """Return how far this host's wall clock is ahead of Redis's."""
        return round(time.time() * 1000 - self.now())
