"""The text of a cursor. It holds all that is needed to go on, so any planner can take it, at any time."""

import base64
import zlib
from typing import Annotated, Any, NamedTuple

import orjson
from pydantic import Field, TypeAdapter

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.queries.listing import Position

_After = tuple[Annotated[float, Field(allow_inf_nan=False)], str] | None
_Count = Annotated[int, Field(ge=0, le=2**31)]
_OF_LIST: TypeAdapter[Any] = TypeAdapter(tuple[_After, _Count])
_OF_CHANGE: TypeAdapter[Any] = TypeAdapter(tuple[_After, _Count, Annotated[int, Field(ge=0, le=2**44)]])


class Cursor(NamedTuple):
    after: Position | None
    # This many rows after that position are still to be skipped.
    skip: int = 0


class ChangeCursor(NamedTuple):
    """How far a change to all matching jobs has got."""

    after: Position | None
    stage: int
    began_ms: int


def write_cursor(cursor: Cursor | ChangeCursor, path: str) -> str:
    fields = orjson.dumps([cursor.after and tuple(cursor.after), *cursor[1:]])
    return base64.urlsafe_b64encode(_checksum(fields, path) + fields).decode().rstrip("=")


def read_cursor(text: str, path: str) -> Cursor:
    return Cursor(*_read(text, path, _OF_LIST))


def read_change_cursor(text: str, path: str) -> ChangeCursor:
    return ChangeCursor(*_read(text, path, _OF_CHANGE))


def _read(text: str, path: str, fields: TypeAdapter[Any]) -> list[Any]:
    try:
        raw = base64.urlsafe_b64decode(text + "==")
        after, *others = fields.validate_json(raw[4:])
        if raw[:4] == _checksum(raw[4:], path):
            return [after and Position(*after), *others]
    except ValueError:
        pass
    raise InvalidInput("cursor: this is not an X-Next-Cursor of this list; pass one unchanged, or start without it")


def _checksum(fields: bytes, path: str) -> bytes:
    """Return a checksum. Without one, a damaged cursor or one from another list could silently hide rows."""
    return zlib.crc32(path.encode(errors="replace") + fields).to_bytes(4)
