"""What cron expressions and intervals have in common: an ordered series of occurrences."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol


class Occurrence(NamedTuple):
    """One due time. `at_ms` is the nominal time: after any calendar shift, before jitter."""

    at_ms: int
    unshifted_ms: int


class Series(Protocol):
    def next_after(self, after_ms: int) -> Occurrence | None:
        """Return the first occurrence later than `after_ms`, or None if the search finds none."""

    def count_between(self, after_ms: int, until_ms: int) -> int:
        """Return how many occurrences lie in (after_ms, until_ms], without visiting each one."""


def walk(series: Series, after_ms: int, until_ms: int) -> Iterator[Occurrence]:
    while (found := series.next_after(after_ms)) and found.at_ms <= until_ms:
        yield found
        after_ms = found.at_ms


def newest(series: Series, after_ms: int, until_ms: int, count: int) -> list[Occurrence]:
    """Return the last `count` occurrences in (after_ms, until_ms]. It halves the range rather than walking it."""
    low, high, wanted = after_ms, until_ms, count
    held = series.count_between(low, high)
    # (low, high] holds `held` occurrences, of which the last `wanted` belong to the answer.
    while held > wanted:
        middle = (low + high) // 2
        later = series.count_between(middle, high)
        if later >= wanted:
            low, held = middle, later
        else:
            high, held, wanted = middle, held - later, wanted - later
    return list(walk(series, low, until_ms))
