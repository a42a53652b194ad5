"""The fields of a schedule that say when it runs."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from tickwheel.errors import InvalidInput
from tickwheel.internal.timing.calendars import Calendar
from tickwheel.internal.timing.cron import Cron, parse_cron, tidy_expression
from tickwheel.internal.timing.cron_series import cron_series
from tickwheel.internal.timing.durations import MAX_INTERVAL_SECONDS, parse_every
from tickwheel.internal.timing.instants import LATEST_MS, SECOND_MS, parse_time, to_local, to_ms
from tickwheel.internal.timing.interval_series import CalendarIntervalSeries, IntervalSeries
from tickwheel.internal.timing.series import Occurrence, Series, newest
from tickwheel.internal.timing.zones import canonical_zone, zone_warnings

_MAX_JITTER_SECONDS = 86_400
# Validation reads no clock, so a schedule with no start is judged by the holidays from this date on.
_JUDGED_FROM_MS = to_ms(datetime(2026, 1, 1, tzinfo=UTC))


class Timing(BaseModel):
    """A cron expression or an interval, with its zone, bounds, jitter and calendar.

    In the methods, `anchor_ms` is where an interval counts from when there is no `starts_at`.
    """

    model_config = ConfigDict(extra="forbid")

    # This comes first, because whether an expression ever fires depends on it.
    on_short_month: Literal["skip", "last"] = Field("skip", description="Where a day goes that a month lacks.")
    cron_expression: str | None = Field(None, description="Five cron fields, six with seconds first, or a macro.")
    every_seconds: int | None = Field(None, ge=1, le=MAX_INTERVAL_SECONDS, description="An interval, in place of cron.")
    timezone: str = Field("UTC", description="An IANA name such as Asia/Tokyo.")
    starts_at: datetime | None = Field(None, description="No run is due before this time.")
    ends_at: datetime | None = Field(None, description="No run is due after this time.")
    jitter_seconds: int = Field(0, ge=0, le=_MAX_JITTER_SECONDS, description="Start each run up to this much later.")
    calendar: Calendar | None = None

    @model_validator(mode="before")
    @classmethod
    def _unpack_expression(cls, data: Any) -> Any:
        """Move a CRON_TZ= prefix and an @every interval to the fields that they stand for."""
        if not isinstance(data, Mapping):
            return data
        fields = dict(data)
        for name in ("timezone", "on_short_month"):
            if fields.get(name) is None:
                fields.pop(name, None)
        if isinstance(typed := fields.get("cron_expression"), str):
            try:
                fields["cron_expression"], zone = tidy_expression(typed)
                if zone is not None:
                    _adopt_zone(fields, canonical_zone(zone))
                if seconds := parse_every(fields["cron_expression"]):
                    _adopt_interval(fields, seconds)
            except InvalidInput as error:
                raise cls._timing_error("cron_expression", typed, error.message) from None
        return fields

    @field_validator("cron_expression")
    @classmethod
    def _check_cron(cls, expression: str | None, info: ValidationInfo) -> str | None:
        if expression is not None:
            parse_cron(expression, info.data.get("on_short_month") != "skip")
        return expression

    @field_validator("every_seconds", "jitter_seconds", mode="before")
    @classmethod
    def _check_seconds(cls, value: object) -> object:
        if isinstance(value, bool):
            raise InvalidInput("give a number of seconds, not true or false")
        return value

    @field_validator("timezone")
    @classmethod
    def _canonical_timezone(cls, name: str) -> str:
        return canonical_zone(name)

    @field_validator("starts_at", "ends_at", mode="before")
    @classmethod
    def _parse_bound(cls, value: object) -> datetime | None:
        return None if value is None else parse_time(value)

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        if self.cron_expression is None and self.every_seconds is None:
            message = "give cron_expression, such as '0 9 * * *', or every_seconds"
            raise self._timing_error("cron_expression", None, message)
        if self.cron_expression is not None and self.every_seconds is not None:
            message = "give cron_expression or every_seconds, not both"
            raise self._timing_error("every_seconds", self.every_seconds, message)
        if self.starts_at and self.ends_at and self.ends_at < self.starts_at:
            raise self._timing_error("ends_at", self.ends_at.isoformat(), "ends_at is before starts_at; swap them")
        if self.calendar and self._calendar_closes_every_run():
            message = "this never fires: the calendar closes every day it is due on; change the days or on_closed"
            raise self._timing_error("calendar", self.calendar.model_dump(mode="json"), message)
        return self

    @classmethod
    def _timing_error(cls, field: str, value: object, message: str) -> ValidationError:
        """Return an error that names its field, which a ValueError from a model validator would not."""
        return ValidationError.from_exception_data(
            cls.__name__,
            [{"type": "value_error", "loc": (field,), "input": value, "ctx": {"error": InvalidInput(message)}}],
        )

    def _calendar_closes_every_run(self) -> bool:
        if self.starts_at is None and self.every_seconds:
            return False  # Its days depend on when it is created.
        from_ms = to_ms(self.starts_at) - 1 if self.starts_at else _JUDGED_FROM_MS
        if self.next_after(from_ms, from_ms):
            return False
        return self.model_copy(update={"calendar": None}).next_after(from_ms, from_ms) is not None

    @property
    def expression(self) -> str:
        """The cron text, or the interval as `@every 30s`."""
        return self.cron_expression or f"@every {self.every_seconds}s"

    @property
    def falls_on_last(self) -> bool:
        return self.on_short_month == "last"

    @property
    def cron(self) -> Cron | None:
        return parse_cron(self.cron_expression, self.falls_on_last) if self.cron_expression else None

    def warnings(self) -> list[str]:
        """Return what is valid here but probably not what was meant."""
        found = zone_warnings(self.timezone)
        if self.cron:
            found.extend(self.cron.warnings)
        elif self.falls_on_last:
            found.append("on_short_month has no effect on an interval; for monthly work, give a cron_expression")
        if self.starts_at and self.ends_at and self.next_after(-1, 0) is None:
            found.append("this never fires: nothing is due between starts_at and ends_at")
        if self.calendar and not (self.calendar.holidays or self.calendar.weekends or self.calendar.dates):
            found.append("the calendar closes no days; give it holidays, weekends or dates")
        return found

    def next_after(self, after_ms: int, anchor_ms: int) -> Occurrence | None:
        """Return the first occurrence whose nominal time is after `after_ms`, or None once there are no more."""
        after_ms, until_ms = self._within_bounds(after_ms, LATEST_MS, anchor_ms)
        found = self._series(anchor_ms).next_after(after_ms) if after_ms < until_ms else None
        return found if found and found.at_ms <= until_ms else None

    def count_between(self, after_ms: int, until_ms: int, anchor_ms: int) -> int:
        """Return how many occurrences lie in (after_ms, until_ms]."""
        after_ms, until_ms = self._within_bounds(after_ms, until_ms, anchor_ms)
        return self._series(anchor_ms).count_between(after_ms, until_ms) if after_ms < until_ms else 0

    def last_between(self, after_ms: int, until_ms: int, anchor_ms: int, count: int) -> list[Occurrence]:
        """Return the newest `count` occurrences in (after_ms, until_ms], oldest first."""
        after_ms, until_ms = self._within_bounds(after_ms, until_ms, anchor_ms)
        return newest(self._series(anchor_ms), after_ms, until_ms, count) if after_ms < until_ms and count > 0 else []

    def closed_reason(self, at_ms: int) -> str | None:
        """Return why the calendar closes the local day of this instant, or None if it is open."""
        return self.calendar.closed_reason(to_local(at_ms, self.timezone).date()) if self.calendar else None

    def _within_bounds(self, after_ms: int, until_ms: int, anchor_ms: int) -> tuple[int, int]:
        if self.starts_at:
            after_ms = max(after_ms, to_ms(self.starts_at) - 1)
        elif self.every_seconds:
            after_ms = max(after_ms, anchor_ms)  # A calendar must not shift a run to before the interval began.
        return max(after_ms, -1), min(until_ms, to_ms(self.ends_at) if self.ends_at else LATEST_MS)

    def _series(self, anchor_ms: int) -> Series:
        if self.every_seconds is None:
            return cron_series(self.cron_expression, self.falls_on_last, self.timezone, self.calendar)
        step_ms = self.every_seconds * SECOND_MS
        ticks = IntervalSeries(to_ms(self.starts_at) if self.starts_at else anchor_ms + step_ms, step_ms)
        return CalendarIntervalSeries(ticks, self.timezone, self.calendar) if self.calendar else ticks


def _adopt_zone(fields: dict[str, Any], zone: str) -> None:
    given = fields.setdefault("timezone", zone)
    if isinstance(given, str) and given.strip().lower() != zone.lower():
        raise InvalidInput(f"the CRON_TZ prefix says {zone} but timezone says {given}; give only one of them")


def _adopt_interval(fields: dict[str, Any], seconds: int) -> None:
    if fields.get("every_seconds") not in (None, seconds):
        raise InvalidInput(
            f"{fields['cron_expression']!r} and every_seconds {fields['every_seconds']} disagree; give only one of them"
        )
    fields.update(cron_expression=None, every_seconds=seconds)
