"""Noting when jobs start, inside a worker. The peers import this too, so it needs only the standard library."""

import os
import struct
import threading
import time
from collections import deque
from pathlib import Path

# A start is packed as the job's number, its due time and its start time.
START = struct.Struct("ddd")
WRITE_SECONDS = 0.2
PAD = "x" * 100

_starts: deque[tuple[float, float, float]] = deque()


def note_start(number: int, due: float) -> None:
    _starts.append((number, due, time.time()))


def start_writing() -> None:
    """Append this process's starts to a file of its own in the folder BENCH_STARTS."""
    threading.Thread(target=_write, daemon=True).start()


def _write() -> None:
    with (Path(os.environ["BENCH_STARTS"]) / f"{os.getpid()}.bin").open("ab", buffering=0) as file:
        while True:
            time.sleep(WRITE_SECONDS)
            if _starts:
                file.write(b"".join([START.pack(*_starts.popleft()) for _ in range(len(_starts))]))
