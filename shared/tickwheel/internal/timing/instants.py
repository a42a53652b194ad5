"""The units of this package, and their conversion to and from text.

An *instant* is milliseconds since the epoch. A *wall time* is what a zone's clocks show, counted the same way:
the instant plus the zone's offset. A *day* is a wall time divided by `DAY_MS`.
"""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.timing.zones import load_zone

SECOND_MS = 1000
DAY_MS = 86_400_000
# This is long enough for the rarest expression, 29 February on a given weekday, which can be 40 years away.
SEARCH_DAYS = 50 * 366

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_ORDINAL = _EPOCH.toordinal()
_END = datetime(3000, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


LATEST_MS = to_ms(_END) - 1


def to_day(value: date) -> int:
    return value.toordinal() - _EPOCH_ORDINAL


def to_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def to_local(at_ms: int, zone: str) -> datetime:
    return as_datetime(at_ms).astimezone(load_zone(zone))


def format_local(at_ms: int, zone: str) -> str:
    """Format a time as RFC 3339 with the zone's offset, and with milliseconds only when there are any."""
    return to_local(at_ms, zone).isoformat(timespec="milliseconds" if at_ms % SECOND_MS else "seconds")


def parse_time(value: object) -> datetime:
    """Read RFC 3339 text or an aware datetime as a UTC time in whole milliseconds."""
    moment = value
    if isinstance(value, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value.strip().upper())
    if not isinstance(moment, datetime):
        raise InvalidInput(f"{str(value)[:60]!r} is not a time; write it like 2027-01-04T09:00:00+09:00")
    if moment.utcoffset() is None:
        wall = moment.isoformat()
        raise InvalidInput(f"{value} has no UTC offset; write {wall}Z for UTC, or add an offset as in {wall}+09:00")
    if not _EPOCH <= moment < _END:
        raise InvalidInput(f"{moment.isoformat()} is out of range; give a time in the years 1970 to 2999")
    return as_datetime(to_ms(moment))
