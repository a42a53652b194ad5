"""When each process stood still, or could not reach Redis."""

from collections import defaultdict
from collections.abc import Iterable

from loadtest.chaos.ledger import Notes
from loadtest.chaos.notes import CutOff, Fault, Stalled

Span = tuple[float, float]


class Reach:
    """Each method returns how many of the seconds between `since` and `until` were spent so."""

    def __init__(self, notes: Notes) -> None:
        self._stalls: defaultdict[int, list[Span]] = defaultdict(list)
        self._cuts: defaultdict[int, list[Span]] = defaultdict(list)
        for stall in notes.of(Stalled):
            self._stalls[stall.pid].append((stall.since, stall.until))
        for cut in notes.of(CutOff):
            self._cuts[cut.pid].append((cut.since, cut.until))
        self._outages = [(fault.at, fault.recovered_at) for fault in notes.of(Fault) if fault.harms_redis]

    def frozen(self, pid: int, since: float, until: float) -> float:
        return _covered(self._stalls[pid], since, until)

    def silent(self, pid: int, since: float, until: float) -> float:
        """It was frozen or cut off, while others may have reached Redis."""
        return _covered(self._stalls[pid] + self._cuts[pid], since, until)

    def without_redis(self, pid: int, since: float, until: float) -> float:
        """It was silent, or Redis was away for all."""
        return _covered(self._stalls[pid] + self._cuts[pid] + self._outages, since, until)


def _covered(spans: Iterable[Span], since: float, until: float) -> float:
    """Spans may overlap, and no second counts twice."""
    seconds = 0.0
    for begin, end in sorted(spans):
        if (end := min(end, until)) > (begin := max(begin, since)):
            seconds, since = seconds + end - begin, end
    return seconds
