"""The shapes of workflows, and checking that their members ran as the shape requires."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from loadtest.harness.checks import Start, Tally
from loadtest.harness.members import result_of


@dataclass(frozen=True)
class Flows:
    """`count` workflows of `size` members. In a `fan`, the last member joins all the others."""

    shape: Literal["chain", "fan"]
    count: int
    size: int

    @property
    def jobs(self) -> int:
        return self.count * self.size

    def split(self, numbers: range) -> Iterator[range]:
        """Yield the numbers of each workflow's members."""
        return (numbers[low : low + self.size] for low in range(0, self.jobs, self.size))

    def dependencies(self, members: range, number: int) -> range:
        if self.shape == "chain":
            return range(max(members.start, number - 1), number)
        return members[:-1] if number == members[-1] else range(0)


class FlowTally(Tally):
    """An account of workflows that are submitted from the instant `began`, which serves as each member's due time."""

    def __init__(self, flows: Flows, first: int, began: float, tolerance_ms: float = 0) -> None:
        super().__init__(first, tolerance_ms=tolerance_ms)
        self.numbers = self.expect(flows.jobs)
        self._started_at: dict[int, float] = {}
        self._flows = flows
        self._began = began
        self._received: dict[int, float] = {}

    def add(self, starts: Iterable[Start]) -> list[Start]:
        noted = list(starts)
        for number, received, at in noted:
            self._received.setdefault(number, received)
            self._started_at.setdefault(number, at)
        return super().add(start._replace(due=self._began) for start in noted)

    @property
    def faults(self) -> list[str]:
        premature = misinformed = 0
        results: dict[int, int] = {}
        for members in self._flows.split(self.numbers):
            for number in members:
                needs = self._flows.dependencies(members, number)
                expected = sum(results[need] for need in needs)
                results[number] = result_of(number, expected)
                if (at := self._started_at.get(number)) is not None:
                    premature += any(self._started_at.get(need, float("inf")) > at for need in needs)
                    misinformed += self._received[number] != expected
        counts = {"before a dependency": premature, "given the wrong results": misinformed}
        return super().faults + [f"{count:,} {what}" for what, count in counts.items() if count]
