"""What an attempt has logged and how far it has got, from when it says so until that is stored.

Lines are numbered, and travel in chunks that never change once they have been taken. So a chunk that is sent twice is
known by its number, and lines that were dropped leave a gap in the numbers, which `read_lines` puts into words.
"""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Literal, NamedTuple

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.failures import shortened

Level = Literal["debug", "info", "warning", "error", "critical"]

# Each line counts as this much more than its text, so that empty lines have a bound too.
BYTES_BESIDE = 32
LONGEST_LINE_BYTES = 16_384
_SHORTEST_CUT_BYTES = 100
_LONGEST_PROGRESS_MESSAGE = 500


class Progress(NamedTuple):
    fraction: float
    message: str | None


class Line(NamedTuple):
    number: int
    at_ms: int
    level: Level
    message: str
    attempt: int


@dataclass(slots=True, eq=False)
class Chunk:
    """`count` lines that follow the first `start`. One with no `runs` stands for lines that a full Redis refused."""

    start: int
    at_ms: int
    count: int = 0
    size: int = 0
    # Each run has a time, a level, and the lines that share them.
    runs: list[tuple[int, Level, list[bytes]]] = field(default_factory=list)
    is_in_opening: bool = False


class Unsent(NamedTuple):
    chunks: list[Chunk]
    progress: Progress | None


class AttemptLog:
    """Any thread may write to it. Past `most_bytes`, it keeps the opening quarter and the newest lines."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._chunk_bytes = min(most_bytes // 16, LONGEST_LINE_BYTES)
        self._longest_line = min(max(most_bytes // 4, _SHORTEST_CUT_BYTES), LONGEST_LINE_BYTES)
        # It is re-entrant because a finalizer or a signal handler may log at any point.
        self._lock = threading.RLock()
        self._chunks: list[Chunk] = []
        self._open: Chunk | None = None
        self._progress: Progress | None = None
        self._lines_ever = self._bytes_ever = self._bytes_held = 0

    def set_progress(self, progress: Progress) -> None:
        with self._lock:
            self._progress = progress

    def add(self, at_ms: int, level: Level, lines: list[bytes]) -> None:
        """A command can write millions of lines a second, so many are taken together, with no loop over them."""
        if not lines or not self._most_bytes:
            return
        size = sum(map(len, lines)) + BYTES_BESIDE * len(lines)
        if size > self._chunk_bytes:
            if half := len(lines) // 2:
                self.add(at_ms, level, lines[:half])
                return self.add(at_ms, level, lines[half:])
            lines = [_cut(lines[0], self._longest_line)]
            size = len(lines[0]) + BYTES_BESIDE
        with self._lock:
            if (chunk := self._open) is None or chunk.size + size > self._chunk_bytes:
                self._chunks.append(chunk := Chunk(self._lines_ever, at_ms))
                self._open = chunk
            chunk.runs.append((at_ms, level, lines))
            chunk.count += len(lines)
            chunk.size += size
            self._lines_ever += len(lines)
            self._bytes_ever += size
            self._bytes_held += size
            chunk.is_in_opening = self._bytes_ever <= self._most_bytes // 4
            if self._bytes_held > self._most_bytes:
                self._drop_the_excess()

    def unsent(self) -> Unsent:
        """Return all that has not been confirmed. Later lines go into a new chunk."""
        with self._lock:
            self._open = None
            return Unsent(self._chunks.copy(), self._progress)

    def confirm(self, sent: Unsent) -> None:
        with self._lock:
            if sent.chunks:
                self._chunks = [chunk for chunk in self._chunks if chunk.start > sent.chunks[-1].start]
                self._bytes_held = sum(chunk.size for chunk in self._chunks)
            if self._progress is sent.progress:
                self._progress = None

    def _drop_the_excess(self) -> None:
        place = sum(chunk.is_in_opening for chunk in self._chunks)
        while self._bytes_held > self._most_bytes and place < len(self._chunks) - 1:
            self._bytes_held -= self._chunks.pop(place).size


def checked_progress(fraction: object, message: object) -> Progress:
    # A sum of shares can pass 1 by a rounding error.
    if not isinstance(fraction, Real | Decimal) or not -1e-9 <= (share := float(fraction)) <= 1 + 1e-9:
        raise InvalidInput(f"progress is a fraction from 0 to 1, such as done / total, not {fraction!r:.80}")
    if message is not None and not isinstance(message, str):
        raise InvalidInput(f"the message of a job's progress must be a string, not {message!r:.80}")
    text = message and as_utf8(shortened(message, _LONGEST_PROGRESS_MESSAGE)).decode()
    return Progress(min(max(0.0, share), 1.0), text)


def as_utf8(text: str) -> bytes:
    """A file's name may hold surrogates, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace")


def read_lines(chunks: Iterable[tuple[int, Chunk]], after: int = 0) -> Iterator[Line]:
    """Yield the lines numbered above `after`, given each chunk with its attempt. A note stands for each gap."""
    refused: Line | None = None
    refused_count = 0
    for attempt, chunk in chunks:
        if (end := chunk.start + chunk.count) <= after:
            continue
        if refused and (chunk.runs or chunk.start > after):
            yield refused
            refused, refused_count = None, 0
        if chunk.start > after:
            note = _dropped(chunk.start - after, "to keep the log within its limit (TICKWHEEL_MAX_LOG_BYTES)")
            yield Line(chunk.start, chunk.at_ms, "warning", note, attempt)
        if not chunk.runs:
            refused_count += end - max(chunk.start, after)
            refused = Line(end, chunk.at_ms, "warning", _dropped(refused_count, "because Redis was full"), attempt)
        lines = ((at_ms, level, line) for at_ms, level, lines in chunk.runs for line in lines)
        for number, (at_ms, level, line) in enumerate(lines, chunk.start + 1):
            if number > after:
                yield Line(number, at_ms, level, line.decode(errors="replace"), attempt)
        after = end
    if refused:
        yield refused


def _dropped(count: int, why: str) -> str:
    return f"[{count:,} {'line was' if count == 1 else 'lines were'} dropped here, {why}]"


def _cut(line: bytes, most: int) -> bytes:
    """Cut out the middle, since a traceback names its cause at the end."""
    if len(line) <= most:
        return line
    half = most // 2 - 20
    start, end = (part.decode(errors="ignore").encode() for part in (line[:half], line[-half:]))
    return b"%b [%d bytes were dropped] %b" % (start, len(line) - len(start) - len(end), end)
