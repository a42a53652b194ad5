"""The files that hold the notes. No fault touches them."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import orjson

from loadtest.chaos.notes import Note

Kind = TypeVar("Kind", bound=Note)
_KINDS = {kind.__name__: kind for kind in Note.__args__}


def now() -> float:
    """Return the clock that Redis reads. Unlike `time.time`, it is true in a service that is skewed."""
    return time.clock_gettime(time.CLOCK_REALTIME)


class Ledger:
    """One process's file. Nothing is buffered, so a note outlives a SIGKILL."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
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
