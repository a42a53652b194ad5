"""How long the servers take to notice a failure, and so how long the faults must last."""

from dataclasses import dataclass

# This is the documented lease of a keyed job, on an executor that is given no `--lease-seconds`.
DEFAULT_LEASE_SECONDS = 75


@dataclass(frozen=True)
class Timers:
    """With no `lease_seconds`, the services keep their defaults and the servers their stock timers."""

    lease_seconds: float | None
    outage_seconds: float
    failover_seconds: float

    @property
    def are_stock(self) -> bool:
        return self.lease_seconds is None

    @property
    def past_keyless_lease(self) -> float:
        """After so long a silence, an executor's jobs with no key have been handed on."""
        return (self.lease_seconds or 10) + 0.5

    @property
    def past_keyed_lease(self) -> float:
        """After so long a silence, its keyed jobs have been handed on too."""
        return (self.lease_seconds or DEFAULT_LEASE_SECONDS) + 4


STOCK = Timers(lease_seconds=None, outage_seconds=60, failover_seconds=35)
QUICK = Timers(lease_seconds=4, outage_seconds=6, failover_seconds=2)
