"""What producers and handlers note, in files that no fault touches. Times are seconds by the host's true clock."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson


class Accepted(NamedTuple):
    """A job was acknowledged. `number` rises in the order of sending. The Kafka intake gives no `job_id`."""

    number: int
    job_id: str
    at: float
    due: float
    may_end_as: str = "completed"
    key: str = ""
    overlap: str = "allow"
    key_limit: int = 1
    retry_seconds: float = 0


class Cancelled(NamedTuple):
    """The cancel of a job that had not started was acknowledged."""

    job_id: str
    at: float


class ScheduleSet(NamedTuple):
    """From some moment between `sent_at` and `at`, it fires on multiples of `every_seconds`. 0 is paused."""

    name: str
    every_seconds: int
    sent_at: float
    at: float


class Started(NamedTuple):
    """A handler began. An occurrence has no `number`, but a schedule and its nominal time."""

    job_id: str
    attempt: int
    pid: int
    at: float
    number: int | None
    schedule: str | None = None
    scheduled_at: float = 0


class Ended(NamedTuple):
    """A handler was `done`, `failed` or was `stopped`."""

    job_id: str
    attempt: int
    pid: int
    at: float
    how: str


class Stalled(NamedTuple):
    """An executor found that it had stood still."""

    pid: int
    since: float
    until: float


class Gone(NamedTuple):
    """A service's process was killed, or had exited."""

    pid: int
    at: float


class Recorded(NamedTuple):
    """What the audit topic told the producer. `at` is cut to whole milliseconds."""

    event_id: str
    event: str
    job_id: str | None
    attempt: int | None
    at: float
    reason: str | None = None
    schedule: str | None = None
    scheduled_at: float | None = None
    started_at: float | None = None


class Leasing(NamedTuple):
    """How long the executors' leases are."""

    seconds: float


class Fault(NamedTuple):
    kind: str
    at: float
    undone_at: float
    recovered_at: float


class Trouble(NamedTuple):
    """A service exited unasked, stopped working, or answered as it never should."""

    what: str
    at: float


Note = Accepted | Cancelled | ScheduleSet | Started | Ended | Stalled | Gone | Recorded | Leasing | Fault | Trouble
Kind = TypeVar("Kind", bound=Note)
_KINDS = {kind.__name__: kind for kind in Note.__args__}


def now() -> float:
    """Return the clock that Redis reads. Unlike `time.time`, it is true in a service that is skewed."""
    return time.clock_gettime(time.CLOCK_REALTIME)


class Ledger:
    """One process's file. Nothing is buffered, so a note outlives a SIGKILL."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._file = os.open(directory / f"{os.getpid()}.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def note(self, *notes: Note) -> None:
        lines = b"".join(orjson.dumps([type(note).__name__, *note]) + b"\n" for note in notes)
        if os.write(self._file, lines) < len(lines):
            raise OSError("the ledger's disk is full")

    def close(self) -> None:
        os.close(self._file)


class Notes:
    """Every ledger of a run, by kind of note."""

    def __init__(self, notes: Iterable[Note]) -> None:
        self._by_kind: defaultdict[type, list[Any]] = defaultdict(list)
        for note in notes:
            self._by_kind[type(note)].append(note)

    @classmethod
    def read(cls, directory: Path) -> "Notes":
        # What follows the last newline is being written, or was cut short by a kill.
        lines = (line for file in directory.glob("*.jsonl") for line in file.read_bytes().split(b"\n")[:-1])
        return cls(_KINDS[kind](*fields) for kind, *fields in map(orjson.loads, lines))

    def of(self, kind: type[Kind]) -> list[Kind]:
        return self._by_kind[kind]
