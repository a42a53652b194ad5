"""JSON that arrives exactly as it was sent, or is refused."""

import dataclasses
import json
import math
from decimal import Decimal
from functools import partial
from typing import Any

import orjson

from tickwheel.errors import InvalidInput, TooLarge
from tickwheel.internal.model.settings import Settings
from tickwheel.job_id import JobId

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
        encoded = orjson.dumps(value, default=_json_form, option=orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError as error:
        if "recursion" in str(error).lower():
            raise _too_deep(what, settings) from None
        raise _not_json(what, error) from None
    if len(encoded) > settings.max_payload_bytes:
        limit = settings.max_payload_bytes
        raise TooLarge(f"{what} is {len(encoded):,} bytes; the limit is {limit:,} (TICKWHEEL_MAX_PAYLOAD_BYTES)")
    levels = settings.max_nesting
    could_be_too_deep = len(encoded) > 2 * levels and encoded.count(b"[") + encoded.count(b"{") > levels
    if could_be_too_deep and _is_deeper(orjson.loads(encoded), levels):
        raise _too_deep(what, settings)
    return encoded


def encode_python(value: Any, what: str, *, is_read_back: bool = True) -> bytes:
    """Encode a value made in Python, which unlike parsed JSON may hold NaN, infinity, models and dataclasses.

    `is_read_back` says that a handler may validate those into objects again, as it does a payload.
    """
    try:
        form = _read_back_form if is_read_back else _whole_form
        try:
            encoded = orjson.dumps(value, default=form, option=orjson.OPT_PASSTHROUGH_DATACLASS)
        except TypeError as error:
            if "Dict key" not in str(error):
                raise
            encoded = orjson.dumps(
                _with_plain_keys(value),
                default=lambda each: _with_plain_keys(form(each)),
                option=orjson.OPT_PASSTHROUGH_DATACLASS,
            )
    except (TypeError, RecursionError) as error:
        raise _not_json(what, error) from None
    if b"null" in encoded and _holds_non_finite(value):
        raise InvalidInput(f"{what} holds NaN or infinity, which JSON cannot carry; send a string or null")
    return trimmed(encoded)


def encode_result(value: Any, what: str, settings: Settings | None = None) -> bytes:
    """Encode what a handler or a step returned. With `settings`, refuse one that is past a limit."""
    encoded = encode_python(value, what, is_read_back=False)
    if settings is not None:
        encode_value(orjson.Fragment(encoded), what, settings)
    return encoded


def steps_are_full(most: int) -> TooLarge:
    return TooLarge(f"the job's steps have reached their limit of {most:,} bytes (TICKWHEEL_MAX_STEPS_BYTES)")


def too_many_waits(most: int) -> TooLarge:
    return TooLarge(f"the job has reached its limit of {most:,} waits (TICKWHEEL_MAX_WAITS)")


def trimmed(encoded: bytes) -> bytes:
    """A copy to keep. What orjson returns holds on to 4 KiB, and touching that many pages costs more than encoding."""
    return b"%b" % encoded


def _with_plain_keys(value: Any) -> Any:
    """A `JobId` must serve wherever a string does, but orjson takes no subclass for a key."""
    if isinstance(value, dict):
        return {str(key) if isinstance(key, JobId) else key: _with_plain_keys(each) for key, each in value.items()}
    return list(map(_with_plain_keys, value)) if isinstance(value, list) or type(value) is tuple else value


def _json_form(value: Any, is_read_back: bool | None = None) -> Any:
    """What orjson is to write for a type that it does not know. Unless `is_read_back` is None, an object is checked."""
    if isinstance(value, Decimal):
        return str(value)
    if hasattr(value, "get_secret_value"):
        raise InvalidInput(f"a {type(value).__name__} is a secret; send its name, or else its get_secret_value()")
    if isinstance(value, type) or not (hasattr(value, "model_dump") or dataclasses.is_dataclass(value)):
        raise TypeError
    from tickwheel.internal.model import objects

    form = objects.json_form(value)
    if is_read_back is not None:
        encode = partial(orjson.dumps, form, default=_json_form, option=orjson.OPT_PASSTHROUGH_DATACLASS)
        objects.check_survives(value, encode, is_read_back)
    return form


_read_back_form = partial(_json_form, is_read_back=True)
_whole_form = partial(_json_form, is_read_back=False)


def _not_json(what: str, error: Exception) -> InvalidInput:
    # orjson keeps as the cause whatever `_json_form` raised.
    if error.__cause__ is not None and str(error.__cause__):
        return InvalidInput(f"{what} cannot be written as JSON: {error.__cause__}")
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
    elif dataclasses.is_dataclass(value):
        value = _json_form(value)
    return any(map(_holds_non_finite, _children(value) or ()))
