"""Reading the start times that workers have written."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from loadtest.harness.checks import BrokenRun, Start, Tally
from loadtest.harness.recorder import START, WRITE_SECONDS

# Jobs are lost once none has started for this long.
_STALL_SECONDS = 15.0
# A system that has started a job as recently as this is still at work.
_AT_WORK_SECONDS = 1.5


@dataclass(frozen=True)
class Timings:
    # This is the time from the first due time to the last start.
    seconds: float
    # These are in rising order.
    lateness_ms: list[float]
    faults: list[str]
    # This many jobs were still waiting at a cut-off.
    unstarted: int

    @property
    def starts_per_second(self) -> float:
        return len(self.lateness_ms) / self.seconds

    def percentile(self, share: float) -> float:
        return percentile(self.lateness_ms, share)


def percentile(rising: Sequence[float], share: float) -> float:
    return rising[min(int(len(rising) * share), len(rising) - 1)]


def wait_for(condition: Callable[[], object], seconds: float, what: str, pause: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise BrokenRun(f"gave up waiting for {what}")
        time.sleep(pause)


def sleep_until(instant: float) -> None:
    time.sleep(max(0, instant - time.time()))


class Starts:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._offsets: dict[Path, int] = {}

    def read(self) -> list[Start]:
        """Return the starts that were written since the last reading, in the order of their times."""
        starts = []
        for path in self.directory.iterdir():
            with path.open("rb") as file:
                file.seek(offset := self._offsets.get(path, 0))
                data = file.read()
            whole = len(data) - len(data) % START.size
            starts += [Start(int(number), due, at) for number, due, at in START.iter_unpack(data[:whole])]
            self._offsets[path] = offset + whole
        return sorted(starts, key=itemgetter(2))

    def take(
        self, checker: Tally, *, cut_off_at: float | None = None, strict: bool = True, patience: float = _STALL_SECONDS
    ) -> Timings:
        """Wait for the expected jobs. A lost one breaks the run, and so does any other fault if `strict`."""
        firsts: list[Start] = []
        is_cut_off = False
        while checker.unstarted and not is_cut_off:
            missing = checker.unstarted
            is_cut_off = self._wait(missing, cut_off_at, patience)
            if self.count_unread():
                time.sleep(WRITE_SECONDS * 1.5)  # this lets any doubled starts show
            firsts += checker.add(self.read())
            if checker.unstarted == missing:
                raise BrokenRun(f"of its jobs, {'; '.join(checker.final_faults)}")
        if strict and checker.faults:
            raise BrokenRun(f"of its jobs, {'; '.join(checker.faults)}")
        seconds = max(start.at for start in firsts) - min(start.due for start in firsts)
        return Timings(seconds, sorted(start.lateness_ms for start in firsts), checker.faults, checker.unstarted)

    def _wait(self, count: int, cut_off_at: float | None, patience: float) -> bool:
        """Watch only the files' sizes, to leave the CPU to the jobs. Returns whether the cut-off came first."""
        seen, grew_at = 0, time.time()
        while (unread := self.count_unread()) < count:
            now = time.time()
            if unread > seen:
                seen, grew_at = unread, now
            if now - grew_at >= patience:
                break
            # A system that has stopped starting jobs is not cut off as slow, because it may have lost the rest.
            if cut_off_at is not None and now > cut_off_at and seen and now - grew_at < _AT_WORK_SECONDS:
                return True
            time.sleep(0.1)
        return False

    def count_unread(self) -> int:
        return sum(path.stat().st_size - self._offsets.get(path, 0) for path in self.directory.iterdir()) // START.size
