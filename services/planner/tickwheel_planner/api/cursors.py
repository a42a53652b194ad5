"""The text of `X-Next-Cursor`. It holds all that is needed to go on, so any planner can take it, at any time."""

import base64
import zlib
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.queries.listing import Position

_FIELDS: TypeAdapter[tuple[tuple[float, str] | None, int]] = TypeAdapter(
    tuple[tuple[Annotated[float, Field(allow_inf_nan=False)], str] | None, Annotated[int, Field(ge=0, le=2**31)]]
)


class Cursor(NamedTuple):
    after: Position | None
    # This many rows after that position are still to be skipped.
    skip: int = 0


def write_cursor(cursor: Cursor, path: str) -> str:
    fields = _FIELDS.dump_json((cursor.after and (cursor.after.score, cursor.after.id), cursor.skip))
    return base64.urlsafe_b64encode(_checksum(fields, path) + fields).decode().rstrip("=")


def read_cursor(text: str, path: str) -> Cursor:
    try:
        raw = base64.urlsafe_b64decode(text + "==")
        after, skip = _FIELDS.validate_json(raw[4:])
        if raw[:4] == _checksum(raw[4:], path):
            return Cursor(after and Position(*after), skip)
    except ValueError:
        pass
    raise InvalidInput("cursor: this is not an X-Next-Cursor of this list; pass one unchanged, or start without it")


def _checksum(fields: bytes, path: str) -> bytes:
    """Return a checksum. Without one, a damaged cursor or one from another list could silently hide rows."""
    return zlib.crc32(path.encode(errors="replace") + fields).to_bytes(4)
