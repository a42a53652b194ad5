"""Business-day calendars: which days are closed, and where their runs go."""

from bisect import bisect_left
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from tickwheel.errors import InvalidInput
from tickwheel.internal.timing.instants import to_date
from tickwheel.internal.timing.public_holidays import canonical_region, days_off

_SATURDAY = 5
_MAX_DATES = 1000


def _parse_date(value: object) -> date:
    parsed = value
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = date.fromisoformat(value.strip())
    if not isinstance(parsed, date) or isinstance(parsed, datetime):
        raise InvalidInput(f"{str(value)[:60]!r} is not a date; write it like 2027-12-29")
    return parsed


class Calendar(BaseModel):
    """Days on which a schedule does not run, in the schedule's own time zone."""

    # The model is frozen, so that schedules with equal calendars share cached results.
    model_config = ConfigDict(extra="forbid", frozen=True)

    holidays: str | None = Field(None, max_length=64, description="A country or subdivision code: JP, US-CA.")
    weekends: bool = Field(False, description="Close that country's weekend, or else Saturday and Sunday.")
    dates: tuple[Annotated[date, BeforeValidator(_parse_date)], ...] = Field((), max_length=_MAX_DATES)
    on_closed: Literal["skip", "next", "previous"] = "skip"

    @field_validator("holidays")
    @classmethod
    def _canonical_region(cls, region: str | None) -> str | None:
        return None if region is None else canonical_region(region)

    @field_validator("dates")
    @classmethod
    def _sorted_dates(cls, dates: tuple[date, ...]) -> tuple[date, ...]:
        return tuple(sorted(set(dates)))

    def closed_reason(self, day: date) -> str | None:
        is_weekend = day.weekday() >= _SATURDAY
        if self.holidays:
            year = days_off(self.holidays, day.year)
            if name := year.holidays.get(day):
                return f"a holiday in {self.holidays} ({name})"
            is_weekend = day in year.weekends
        if self.weekends and is_weekend:
            return "a weekend"
        position = bisect_left(self.dates, day)
        return "a closed date in the calendar" if self.dates[position : position + 1] == (day,) else None

    def is_closed(self, day: int) -> bool:
        return self.closed_reason(to_date(day)) is not None

    def landing_day(self, day: int) -> int | None:
        """Return the day on which this day's runs happen, or None if they are skipped."""
        if not self.is_closed(day):
            return day
        if self.on_closed == "skip":
            return None
        return _nearest_open_day(self, day)

    def source_days(self, first: int, last: int) -> range:
        """Return every day whose runs could land from `first` to `last`."""
        while self.on_closed == "next" and self.is_closed(first - 1):
            first -= 1
        while self.on_closed == "previous" and self.is_closed(last + 1):
            last += 1
        return range(first, last + 1)


@lru_cache(maxsize=4096)
def _nearest_open_day(calendar: Calendar, day: int) -> int:
    while calendar.is_closed(day):
        day += 1 if calendar.on_closed == "next" else -1
    return day
