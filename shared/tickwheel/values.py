"""JSON that arrives exactly as it was sent, or is refused."""

import json
import math
from typing import Any

import orjson

from tickwheel.errors import InvalidInput, TooLarge
from tickwheel.settings import Settings

# Searching a translated copy for a run of digits is ten times quicker than a regular expression.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_LONG_NUMBER = b"0" * 19
_BOM = b"\xef\xbb\xbf"


class InvalidJson(InvalidInput):
    code = "INVALID_JSON"


def parse_json(raw: bytes) -> Any:
    """Decode JSON. Integers past 64 bits stay integers, for `encode_value` to refuse."""
    raw = raw.removeprefix(_BOM)
    try:
        value = orjson.loads(raw)
        # orjson reads such an integer as a float without a word.
        return json.loads(raw) if _LONG_NUMBER in raw.translate(_DIGITS_AS_ZERO) else value
    except (ValueError, RecursionError) as error:
        raise InvalidJson(f"not valid JSON: {error}") from None


def encode_value(value: Any, what: str, settings: Settings) -> bytes:
    """Encode a payload or result, refusing one that is past a limit."""
    try:
        encoded = orjson.dumps(value, default=_plain)
    except TypeError as error:
        if "recursion" in str(error).lower():
            raise _too_deep(what, settings) from None
        raise _not_json(what, error) from None
    if len(encoded) > settings.max_payload_bytes:
        limit = settings.max_payload_bytes
        raise TooLarge(f"{what} is {len(encoded):,} bytes; the limit is {limit:,} (TICKWHEEL_MAX_PAYLOAD_BYTES)")
    levels = settings.max_nesting
    could_be_too_deep = len(encoded) > 2 * levels and encoded.count(b"[") + encoded.count(b"{") > levels
    if could_be_too_deep and _is_deeper(value, levels):
        raise _too_deep(what, settings)
    return encoded


def encode_python(value: Any, what: str) -> bytes:
    """Encode a value made in Python, which unlike parsed JSON may hold NaN or infinity."""
    try:
        encoded = orjson.dumps(value, default=_plain)
    except TypeError as error:
        raise _not_json(what, error) from None
    if b"null" in encoded and _holds_non_finite(value):
        raise InvalidInput(f"{what} holds NaN or infinity, which JSON cannot carry; send a string or null")
    return trimmed(encoded)


def trimmed(encoded: bytes) -> bytes:
    """A copy to keep. What orjson returns holds on to 4 KiB, and touching that many pages costs more than encoding."""
    return b"%b" % encoded


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError


def _not_json(what: str, error: TypeError) -> InvalidInput:
    if "64-bit" in str(error):
        return InvalidInput(f"{what} holds an integer that does not fit in 64 bits; send it as a string")
    return InvalidInput(f"{what} cannot be written as JSON: {error}")


def _too_deep(what: str, settings: Settings) -> InvalidInput:
    return InvalidInput(f"{what} is nested more than {settings.max_nesting} deep (TICKWHEEL_MAX_NESTING)")


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple) else None


def _is_deeper(value: Any, levels: int) -> bool:
    children = _children(value)
    return children is not None and (levels == 0 or any(_is_deeper(child, levels - 1) for child in children))


def _holds_non_finite(value: Any) -> bool:
    if isinstance(value, float):
        return not math.isfinite(value)
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    return any(map(_holds_non_finite, _children(value) or ()))
