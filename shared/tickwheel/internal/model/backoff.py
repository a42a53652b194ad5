"""How long a failed job waits before its next attempt."""

import math
import random
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict

from tickwheel.internal.model.fields import Seconds

_DEFAULT_CEILING_SECONDS = 3600
_JITTER = 0.25


class Backoff(BaseModel):
    """The delay between attempts. Only exponential backoff is jittered, and capped at an hour unless told."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["exponential", "linear", "fixed"] = "exponential"
    delay_seconds: Seconds = 10
    max_delay_seconds: Seconds | None = None

    def delay_ms(self, failures: int, chance: Callable[[], float] = random.random) -> int:
        """Return the wait after the given failure, the first being 1."""
        ceiling = math.inf if self.max_delay_seconds is None else self.max_delay_seconds
        if self.kind == "fixed":
            seconds = self.delay_seconds
        elif self.kind == "linear":
            seconds = self.delay_seconds * failures
        else:
            if self.max_delay_seconds is None:
                ceiling = max(_DEFAULT_CEILING_SECONDS, self.delay_seconds)
            seconds = self.delay_seconds * 2 ** min(failures - 1, 64) * (1 + _JITTER * chance())
            # Jitter is also applied below the ceiling. Otherwise, jobs that reach it together would retry together for
            # ever.
            if seconds > ceiling:
                seconds = max(self.delay_seconds, ceiling * (1 - _JITTER * chance()))
        return math.ceil(round(min(seconds, ceiling) * 1000, 3))
