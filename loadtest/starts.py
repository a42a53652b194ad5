"""Reading the start times that handlers have written, and checking them."""

import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_START = struct.Struct("ddd")


class BrokenRun(Exception):
    """The run does not measure what it should, so it has no figure."""


@dataclass(frozen=True)
class Timings:
    # From the first due time to the last start.
    seconds: float
    lateness_ms: list[float]

    @property
    def starts_per_second(self) -> float:
        return len(self.lateness_ms) / self.seconds

    def percentile(self, share: float) -> float:
        return self.lateness_ms[int(len(self.lateness_ms) * share)]


def wait_for(condition: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise BrokenRun(f"gave up waiting for {what}")
        time.sleep(0.2)


class Starts:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._taken: dict[Path, int] = {}
        directory.mkdir()

    def take(self, count: int, seconds: float = 120, tolerance_ms: float = 0) -> Timings:
        """Wait for the next `count` starts, and check that no job was lost, doubled or early."""
        wait_for(lambda: self._unread() >= count, seconds, f"{count:,} jobs to start")
        time.sleep(0.5)  # for any second runs to show
        rows: list[tuple[float, float, float]] = []
        for file in self.directory.iterdir():
            data = file.read_bytes()
            end = len(data) - len(data) % _START.size
            rows += _START.iter_unpack(data[self._taken.get(file, 0) : end])
            self._taken[file] = end
        if len(rows) != count or len({number for number, _, _ in rows}) != count:
            raise BrokenRun(f"{count:,} jobs made {len(rows):,} starts of {len({row[0] for row in rows}):,} jobs")
        lateness_ms = sorted((started - due) * 1000 for _, due, started in rows)
        if lateness_ms[0] < -tolerance_ms:
            raise BrokenRun(f"a job started {-lateness_ms[0]:.2f} ms early")
        return Timings(max(row[2] for row in rows) - min(row[1] for row in rows), lateness_ms)

    def _unread(self) -> int:
        return sum(file.stat().st_size - self._taken.get(file, 0) for file in self.directory.iterdir()) // _START.size
