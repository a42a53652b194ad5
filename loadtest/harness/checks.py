"""Checking that no job was lost, doubled, early or out of order."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple


class BrokenRun(Exception):
    """The run does not measure what it should, so it has no figure."""


class Start(NamedTuple):
    number: int
    due: float
    at: float

    @property
    def lateness_ms(self) -> float:
        return (self.at - self.due) * 1000


class Tally:
    """An account of the jobs numbered from `first`, at a byte each.

    `line_of` names the line in which a job must keep its place by number, or gives None for a job in no line.
    """

    def __init__(
        self, first: int = 0, line_of: Callable[[int], Hashable] = lambda _: None, tolerance_ms: float = 0
    ) -> None:
        self._first = first
        self._line_of = line_of
        self._tolerance_ms = tolerance_ms
        self._has_started = bytearray()
        self._latest_in_line: dict[Hashable, int] = {}
        self._doubled = self._early = self._out_of_order = 0
        self._earliest_ms = 0.0

    def expect(self, count: int) -> range:
        """Add jobs to the account, and return their numbers."""
        low = self._first + len(self._has_started)
        self._has_started += bytes(count)
        return range(low, low + count)

    def add(self, starts: Iterable[Start]) -> list[Start]:
        """Count starts, given in the order of their times. Returns those that were a job's first."""
        firsts = []
        for start in starts:
            index = start.number - self._first
            # A number from outside the account is an earlier run's job, starting again.
            if not 0 <= index < len(self._has_started) or self._has_started[index]:
                self._doubled += 1
                continue
            self._has_started[index] = 1
            firsts.append(start)
            if start.lateness_ms < -self._tolerance_ms:
                self._early += 1
                self._earliest_ms = min(self._earliest_ms, start.lateness_ms)
            if (line := self._line_of(start.number)) is not None:
                self._out_of_order += start.number < self._latest_in_line.get(line, -1)
                self._latest_in_line[line] = start.number
        return firsts

    @property
    def unstarted(self) -> int:
        return self._has_started.count(0)

    @property
    def faults(self) -> list[str]:
        """What was wrong with the starts so far. Only the caller knows when an unstarted job is lost."""
        counts = {
            "doubled": self._doubled,
            f"early, by up to {-self._earliest_ms:,.2f} ms": self._early,
            "out of order": self._out_of_order,
        }
        return [f"{count:,} {what}" for what, count in counts.items() if count]

    @property
    def final_faults(self) -> list[str]:
        """What was wrong, once every job has had its time."""
        return [f"{self.unstarted:,} lost", *self.faults] if self.unstarted else self.faults
