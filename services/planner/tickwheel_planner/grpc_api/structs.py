"""JSON values as protobuf's Struct, in which every number is a double."""

import math
from typing import Any

import orjson
from google.protobuf.struct_pb2 import Struct, Value

from tickwheel.errors import InvalidInput

_LARGEST_EXACT = 2**53
# Parsers stop at 100 nested messages, and a level of JSON takes three. A deeper job would break its worker's stream.
_MOST_LEVELS = 30


def read_struct(struct: Struct, what: str) -> dict[str, Any]:
    """Whole numbers come back as integers. Names are sorted, since a Struct keeps no order."""
    fields = struct.fields
    return {name: _read_value(fields[name], what) for name in sorted(fields)}


def write_struct(struct: Struct, value: Any) -> str:
    """Put as much of a value in the Struct as fits. Returns the value's JSON if that is not all of it."""
    if value is None:
        return ""
    if type(value) is dict:
        struct.SetInParent()
        if _write_object(struct, value, _MOST_LEVELS):
            return ""
    return orjson.dumps(value).decode()


def _read_value(value: Value, what: str) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "number_value":
            if not math.isfinite(number := value.number_value):
                raise InvalidInput(f"{what} holds NaN or infinity, which JSON cannot carry; send a string or null")
            return int(number) if number.is_integer() and abs(number) <= _LARGEST_EXACT else number
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return read_struct(value.struct_value, what)
        case "list_value":
            return [_read_value(each, what) for each in value.list_value.values]
    return None


def _write_object(struct: Struct, value: dict[str, Any], levels: int) -> bool:
    fields, is_exact = struct.fields, True
    for name, each in value.items():
        is_exact &= _write_value(fields[name], each, levels - 1)
    return is_exact


def _write_value(target: Value, value: Any, levels: int) -> bool:
    """Returns whether the value is written exactly."""
    kind, is_exact = type(value), True
    if kind is str:
        target.string_value = value
    elif kind is int or kind is float:
        target.number_value = value
        return kind is float or abs(value) <= _LARGEST_EXACT
    elif kind is bool:
        target.bool_value = value
    elif value is None or not levels:
        target.null_value = 0  # type: ignore[assignment]
        return value is None
    elif kind is dict:
        target.struct_value.SetInParent()
        return _write_object(target.struct_value, value, levels)
    else:
        target.list_value.SetInParent()
        for each in value:
            is_exact &= _write_value(target.list_value.values.add(), each, levels - 1)
    return is_exact
