"""The field types that jobs, schedules and routes share."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, GetPydanticSchema, PlainValidator, StringConstraints, WithJsonSchema
from pydantic_core.core_schema import custom_error_schema

from tickwheel.errors import InvalidInput

DEFAULT_QUEUE = "default"
DEFAULT_TENANT = "default"
# The store joins names with tabs, and logs must not be split by them.
PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
TENANT_NAME = r"^[a-z0-9-]+$"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_MS = 253_402_214_400_000  # the last day of year 9999, where Python's datetime ends
_FINER_THAN_MICROSECONDS = re.compile(r"\.\d{6}0*[1-9]")
_TEN_YEARS = 3660 * 86_400


def must_be(forms: str) -> GetPydanticSchema:
    """Give a union one error. Pydantic would give one for each member, under names such as `tags.list[any]`."""
    return GetPydanticSchema(
        lambda source, handler: custom_error_schema(
            handler(source), "wrong_form", custom_error_message=f"must be {forms}"
        )
    )


def due_ms(value: object) -> int:
    """Read an RFC 3339 time as milliseconds, rounded up so that nothing is early."""
    if isinstance(value, datetime):
        value = value.isoformat()
    if not isinstance(value, str) or len(value) > 64:
        raise InvalidInput("give a time such as 2027-01-04T09:00:00+09:00")
    return _text_to_ms(value)


@lru_cache(maxsize=1024)
def _text_to_ms(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InvalidInput(f"{text!r} is not a time; write it like 2027-01-04T09:00:00+09:00") from None
    if moment.tzinfo is None:
        wall = moment.isoformat()
        raise InvalidInput(f"{text} has no UTC offset; write {wall}Z for UTC, or add an offset as in {wall}+09:00")
    microseconds = (moment - _EPOCH) // timedelta(microseconds=1) + bool(_FINER_THAN_MICROSECONDS.search(text))
    at_ms = -(-microseconds // 1000)
    if not 0 < at_ms <= _LATEST_MS:
        raise InvalidInput(f"{text} is out of range; give a time in the years 1970 to 9999")
    return at_ms


def as_datetime(at_ms: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=at_ms)


def format_utc(at_ms: int) -> str:
    """Format a time as RFC 3339, with milliseconds only when there are any."""
    return as_datetime(at_ms).isoformat(timespec="milliseconds" if at_ms % 1000 else "seconds").replace("+00:00", "Z")


def _whole_if_possible(seconds: float) -> float:
    return int(seconds) if seconds == int(seconds) else seconds


Name = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=PRINTABLE)]
QueueName = Annotated[str, StringConstraints(min_length=1, max_length=100, pattern=PRINTABLE)]
TenantName = Annotated[str, StringConstraints(min_length=1, max_length=63, pattern=TENANT_NAME)]
Overlap = Literal["skip", "wait", "ordered", "replace", "allow"]
JobOverlap = Literal[Overlap, "debounce"]
Priority = Annotated[int, Field(strict=True, ge=-100, le=100)]
# The lowest is about one start in three years.
KeyRate = Annotated[
    float, Field(strict=True, ge=1e-8, le=1_000_000, allow_inf_nan=False), AfterValidator(_whole_if_possible)
]
Retries = Annotated[int, Field(strict=True, ge=0, le=1000)]
KeyLimit = Annotated[int, Field(strict=True, ge=1, le=1000)]
Seconds = Annotated[
    float, Field(strict=True, ge=0, le=_TEN_YEARS, allow_inf_nan=False), AfterValidator(_whole_if_possible)
]
TimeMs = Annotated[int, PlainValidator(due_ms), WithJsonSchema({"type": "string", "format": "date-time"})]
Tags = Annotated[dict[str, Any] | list[Any], must_be("a JSON object or a list")]
SearchText = Annotated[str, StringConstraints(min_length=1, max_length=1000)]

DependencyMode = Literal["all", "any", "ended"]
