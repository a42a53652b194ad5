"""How long an executor's leases last, and when it acts on them. docs/architecture.md gives the reasons."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class LeaseTerms:
    """`seconds` is the full lease. With `keyless_seconds`, a job with no key gets that, and may outlast it."""

    seconds: float
    keyless_seconds: float | None = None

    @classmethod
    def of(cls, lease_seconds: float | None) -> Self:
        """The full lease outlasts a stock failover, and the short one hands a job on within ten seconds."""
        return cls(75, 8) if lease_seconds is None else cls(lease_seconds)

    @property
    def shortest_seconds(self) -> float:
        return self.keyless_seconds or self.seconds

    @property
    def renewal_seconds(self) -> float:
        return self.keyless_seconds / 4 if self.keyless_seconds else self.seconds / 3

    @property
    def stopping_seconds(self) -> float:
        """Work that must not outlast its lease is told to stop with this much of the lease left."""
        return max(self.seconds / 10, min(1, self.seconds / 4))
