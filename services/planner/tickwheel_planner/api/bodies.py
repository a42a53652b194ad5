"""Reading a request's JSON without letting it take many times its size in memory.

Parsed, `[{},{},…]` is twenty times its text. So a long body with very many values is not parsed whole: the entries of a
bulk are only marked out, and each is parsed when its turn comes.
"""

import json
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request

from tickwheel.errors import InvalidInput, TooLarge
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.values import InvalidJson, parse_json
from tickwheel_planner.api.in_flight import MEDIUM_BYTES, SMALL_BYTES, share_of
from tickwheel_planner.pace import Pace

MOST_IN_BULK = 10_000
_BULK_FIELDS = ("jobs", "workflows", "schedules")
_MOST_VALUES = 500_000
_MOST_FIELDS = 100
# One entry has at most three values of the largest size, and escapes and spaces can make their text longer.
_PAYLOADS_IN_AN_ENTRY = 8
_SPACE = re.compile(rb"[ \t\r\n]*")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class Unparsed:
    """An entry of a bulk."""

    text: memoryview


def parsed(entry: Any) -> Any:
    return parse_json(bytes(entry.text)) if isinstance(entry, Unparsed) else entry


def each_parsed(entries: Sequence[Any]) -> Iterable[Any]:
    return map(parsed, entries) if entries and isinstance(entries[0], Unparsed) else entries


async def read_body(request: Request, settings: Settings) -> bytes:
    limit, share = settings.max_request_bytes, share_of(request.scope)
    declared, chunks, size = int(request.headers.get("content-length") or 0), [], 0
    if declared <= limit:
        # Room is taken before any of it is read, so that uploads cannot each hold a part and wait for one another.
        if declared > SMALL_BYTES:
            await share.grow_to(declared)
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                break
            if not declared and size > SMALL_BYTES:
                await share.grow_to(MEDIUM_BYTES if size <= MEDIUM_BYTES else limit)
        else:
            return b"".join(chunks)
    raise TooLarge(f"the request is larger than {limit:,} bytes (TICKWHEEL_MAX_REQUEST_BYTES)")


async def parse_body(raw: bytes, settings: Settings) -> Any:
    """Decode a body. The entries of a bulk may come back `Unparsed`."""
    longest = max(MEDIUM_BYTES, _PAYLOADS_IN_AN_ENTRY * settings.max_payload_bytes)
    if len(raw) <= longest or sum(map(raw.count, b",:[{")) <= _MOST_VALUES:
        return parse_json(raw)
    scanner, fields, size = _Scanner(raw, longest), dict[str, Any](), 0
    if not scanner.take(b"{"):
        raise InvalidInput("must be a JSON object")
    async for count in scanner.items(b"}"):
        if not isinstance(name := parsed(scanner.value()), str) or not scanner.take(b":"):
            raise scanner.invalid("expected a name and a colon")
        if name in _BULK_FIELDS and scanner.take(b"["):
            fields[name] = await _entries(scanner, name)
            continue
        value = scanner.value()
        if (size := size + len(value.text)) > longest or count > _MOST_FIELDS:
            raise scanner.too_large()
        fields[name] = parsed(value)
    if not scanner.is_at_end():
        raise scanner.invalid("expected the end")
    return fields


async def _entries(scanner: "_Scanner", name: str) -> list[Unparsed]:
    entries = []
    async for count in scanner.items(b"]"):
        if count > MOST_IN_BULK:
            raise InvalidInput(f"{name}: a bulk has at most {MOST_IN_BULK} entries")
        entries.append(scanner.value())
    return entries


class _Scanner:
    """Finds where values end, by decoding each within a window of the text and dropping the result."""

    def __init__(self, raw: bytes, longest: int) -> None:
        self._raw = raw
        self._longest = longest
        self._at = 3 if raw.startswith(b"\xef\xbb\xbf") else 0
        self._window, self._window_at = "", 0

    def take(self, mark: bytes) -> bool:
        self._skip_space()
        self._at += (is_there := self._raw.startswith(mark, self._at))
        return is_there

    def is_at_end(self) -> bool:
        self._skip_space()
        return self._at == len(self._raw)

    async def items(self, closing: bytes) -> AsyncIterator[int]:
        """Stop before each item of an open object or array, and yield its number."""
        count, pace = 0, Pace()
        while not self.take(closing):
            if count and not self.take(b","):
                raise self.invalid("expected a comma")
            if pace.is_due():
                await pace.rest()
            yield (count := count + 1)

    def value(self) -> Unparsed:
        self._skip_space()
        if (end := self._end_of_value()) is None:
            # In Latin-1 each byte is one character, so places in the window are places in the body.
            self._window, self._window_at = self._raw[self._at : self._at + self._longest].decode("latin-1"), self._at
            if (end := self._end_of_value()) is None:
                raise self.too_large()
        start, self._at = self._at, end
        return Unparsed(memoryview(self._raw)[start:end])

    def invalid(self, why: str) -> InvalidJson:
        return InvalidJson(f"not valid JSON: {why}, from byte {self._at:,}")

    def too_large(self) -> TooLarge:
        return TooLarge(
            f"the value at byte {self._at:,} is not valid JSON of a size that could be stored: a job or schedule takes "
            f"at most {self._longest:,} bytes of the request (see TICKWHEEL_MAX_PAYLOAD_BYTES)"
        )

    def _end_of_value(self) -> int | None:
        """Return None if the value may go on beyond the window."""
        is_last_window = self._window_at + len(self._window) == len(self._raw)
        try:
            end = _decode(self._window, self._at - self._window_at)[1]
        except (ValueError, RecursionError) as error:
            if is_last_window:
                raise self.invalid(getattr(error, "msg", str(error))) from None
            return None
        # A number that is cut after "1e+" still reads as a number, with two characters left over.
        return self._window_at + end if is_last_window or end + 2 < len(self._window) else None

    def _skip_space(self) -> None:
        if space := _SPACE.match(self._raw, self._at):
            self._at = space.end()
