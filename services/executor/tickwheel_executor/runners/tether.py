"""Tying a process group to an attempt, so that it stops with the attempt and before its key passes on.

The guard is told the deadline at each renewal, from the lease keeper's thread. So a blocked event loop costs
the group nothing, while an executor that is frozen or cut off loses the group before the key can pass on.
"""

import math
import threading
import time
from typing import Self

from tickwheel_executor.attempt import DRAIN_GRACE_SECONDS, Attempt
from tickwheel_executor.runners.process_group import ProcessGroup

# A drain gives every kind of handler the same time, and a lost lease may already be another's.
_GRACE_SECONDS = {"drain": DRAIN_GRACE_SECONDS, "lease": 0.5, "outage": 0.5}
# For the guard to wake, and the kill to take effect, while the lease still holds.
_KILL_AHEAD_SECONDS = 0.05


class Tether:
    """`grace_seconds` is the time from TERM to KILL after a timeout or a cancel. `only_leader` spares the rest TERM."""

    def __init__(self, attempt: Attempt, group: ProcessGroup, grace_seconds: float, only_leader: bool = False) -> None:
        self._only_leader = only_leader
        self._grace_seconds = grace_seconds
        self._attempt = attempt
        self._group = group
        # The group may go on to serve another attempt, which a late call must not touch.
        self._lock = threading.RLock()
        self._is_cut = False
        self._deadline = math.inf

    def __enter__(self) -> Self:
        self._attempt.on_renew, self._attempt.on_stop = self._extend, self._stop
        self._extend()
        self._stop()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._group.live_until(math.inf)
            self._stop_if_past(self._deadline)
            self._is_cut = True

    def _extend(self) -> None:
        with self._lock:
            if not self._is_cut:
                previous, self._deadline = self._deadline, self._attempt.must_end_by - _KILL_AHEAD_SECONDS
                self._group.live_until(self._deadline)
                self._stop_if_past(min(previous, self._deadline))

    def _stop_if_past(self, deadline: float) -> None:
        """The guard may have killed the group, which must count as a lost lease and not as the job's failure."""
        if time.monotonic() >= deadline:
            self._attempt.stop("lease")

    def _stop(self) -> None:
        with self._lock:
            if not self._is_cut and (reason := self._attempt.stop_reason):
                self._group.terminate(_GRACE_SECONDS.get(reason, self._grace_seconds), self._only_leader)
