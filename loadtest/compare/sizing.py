"""How many of each part a rate needs, calculated from the measured CPU for a job."""

import math
from dataclasses import dataclass

from loadtest.compare.results import Results
from loadtest.harness.cluster import SERVICES, TICKWHEEL
from tickwheel.internal.model.settings import Settings

# This maps each rate to the steady work nearest below it. Batches grow with the rate, so a job's cost falls.
BASES = {1000: "1k", 10_000: "5k", 100_000: "15k"}
# A process is planned to use this share of a core.
BUSY_SHARE = 0.6
# A shard has only one owner, so each owner needs several shards for an even spread.
_SHARDS_EACH = 4


@dataclass(frozen=True)
class Size:
    rate: int
    cpu_us: dict[str, float]

    def cores(self, process: str) -> float:
        return self.cpu_us[process] * self.rate / 1e6

    def copies(self, process: str) -> int:
        return max(1, math.ceil(self.cores(process) / BUSY_SHARE))

    @property
    def shards(self) -> int:
        holders = max(self.copies(process) for process in ("redis", "planner", "dispatcher"))
        return max(Settings.shards, _power_of_two(holders * _SHARDS_EACH))

    @property
    def partitions(self) -> int:
        return max(Settings.partitions, _power_of_two(self.copies("executor")))

    @property
    def bottleneck(self) -> str:
        """Of the parts that use one core each, the one that fills it first."""
        return max(("redis", *SERVICES), key=self.cpu_us.__getitem__)


def whole_cpu_us(results: Results, work: str, system: str = TICKWHEEL) -> dict[str, float]:
    """Return each process's CPU for a job, from its submit to its end."""
    storing, running = (results.cpu_us(work, system, phase) for phase in ("storing", "running"))
    return {process: us + running.get(process, 0) for process, us in storing.items()}


def sizes(results: Results) -> list[Size]:
    return [Size(rate, cpu_us) for rate, work in BASES.items() if (cpu_us := whole_cpu_us(results, work))]


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
