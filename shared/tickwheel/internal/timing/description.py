"""A schedule's timing in plain words.

cron-descriptor words each field, but it is given the values that we parsed rather than the typed text, and we join
the fields ourselves: it does not know how the day fields combine, and it calls */25 "every 25 minutes".
"""

from collections.abc import Sequence
from itertools import groupby

from tickwheel.internal.timing.calendars import Calendar
from tickwheel.internal.timing.cron import TimesOfDay
from tickwheel.internal.timing.cron_days import CronDays, DayField
from tickwheel.internal.timing.cron_fields import HOUR, MINUTE, MONTH, MONTH_DAY, SECOND, WEEKDAY, CronField
from tickwheel.internal.timing.instants import format_local, to_ms
from tickwheel.internal.timing.short_months import short_months
from tickwheel.internal.timing.timing_spec import Timing

_MOST_TIMES_LISTED = 6
_MOST_DATES_LISTED = 3
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_ON_CLOSED = {
    "skip": "skipped on {}",
    "next": "moved to the next business day when due on {}",
    "previous": "moved to the previous business day when due on {}",
}


def describe(timing: Timing) -> str:
    """Describe a timing, as in "At 09:00, on Monday through Friday (Asia/Tokyo); skipped on holidays in JP"."""
    if cron := timing.cron:
        days = _days(cron.days) or ("every day" if len(cron.times) <= _MOST_TIMES_LISTED else "")
        text = ", ".join(filter(None, [_times(cron.times), days, _months(cron.days.months)]))
    else:
        text = _interval(timing.every_seconds or 0)
    if timing.cron_expression or timing.calendar:
        text += f" ({timing.timezone})"
    if timing.starts_at:
        text += f", from {format_local(to_ms(timing.starts_at), timing.timezone)}"
    if timing.ends_at:
        text += f", until {format_local(to_ms(timing.ends_at), timing.timezone)}"
    if cron and timing.falls_on_last and short_months(cron.days):
        text += "; a day that a month lacks falls on its last day"
    if timing.calendar and (closed := _closed_days(timing.calendar)):
        text += "; " + _ON_CLOSED[timing.calendar.on_closed].format(closed)
    if timing.jitter_seconds:
        text += f"; delayed by up to {_duration(timing.jitter_seconds)} of jitter"
    return text[0].upper() + text[1:]


def _interval(seconds: int) -> str:
    return next((f"every {unit}" for unit, size in _UNITS if seconds == size), f"every {_duration(seconds)}")


def _duration(seconds: int) -> str:
    parts = []
    for unit, size in _UNITS:
        amount, seconds = divmod(seconds, size)
        if amount:
            parts.append(f"{amount} {unit}{'s' * (amount > 1)}")
    return " ".join(parts)


def _times(times: TimesOfDay) -> str:
    if len(times) <= _MOST_TIMES_LISTED:
        clocks = [times[index] for index in range(len(times))]
        width = 5 if times.seconds == (0,) else 8
        return "at " + _listed([f"{at // 3600:02}:{at // 60 % 60:02}:{at % 60:02}"[:width] for at in clocks])
    second = "" if times.seconds == (0,) else _field_text(SECOND, times.seconds)
    minute, hour = _field_text(MINUTE, times.minutes), _field_text(HOUR, times.hours)
    if hour == "*" or (hour.startswith("*") and len(times.minutes) * len(times.seconds) == 1):
        return _words(f"{second} {minute} {hour} * * *")
    within_hour = _words(f"{second} {minute} * * * *")
    return f"{within_hour}, " + _listed([f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in _runs(times.hours)])


def _days(days: CronDays) -> str:
    any_number, any_weekday = len(days.month_days.plain) == MONTH_DAY.size, len(days.weekdays.plain) == WEEKDAY.size
    if (any_number and any_weekday) or (days.either_matches and (any_number or any_weekday)):
        return ""
    by_number = _day_field(MONTH_DAY, days.month_days, "* * {} * *")
    by_weekday = _day_field(WEEKDAY, days.weekdays, "* * * * {}")
    if any_number or any_weekday:
        return by_weekday if any_number else by_number
    return f"{by_number}, and also {by_weekday}" if days.either_matches else f"{by_number}, but only {by_weekday}"


def _day_field(field: CronField, days: DayField, layout: str) -> str:
    terms = [_ranges_text(days.plain), *days.special] if days.plain else days.special
    phrases = [_words(layout.format(term)).partition(", ")[2].removeprefix("only ") for term in terms]
    if field is WEEKDAY:
        phrases = [phrase if phrase.startswith("on ") else f"on {phrase}" for phrase in phrases]
    return " and ".join(phrases)


def _months(months: tuple[int, ...]) -> str:
    if len(months) == MONTH.size:
        return ""
    return "in " + _words(f"* * * {_ranges_text(months)} *").partition(", ")[2].removeprefix("only in ")


def _closed_days(calendar: Calendar) -> str:
    closed = ["weekends"] if calendar.weekends else []
    if calendar.holidays:
        closed.append(f"holidays in {calendar.holidays}")
    if len(calendar.dates) > _MOST_DATES_LISTED:
        closed.append(f"{len(calendar.dates)} listed dates")
    else:
        closed.extend(map(str, calendar.dates))
    return _listed(closed)


def _field_text(field: CronField, values: tuple[int, ...]) -> str:
    """Return a time field, written as a step only where the gaps are even all the way round."""
    if len(values) == field.size:
        return "*"
    step = field.size // len(values)
    if len(values) > 1 and field.size % step == 0 and values == tuple(range(0, field.size, step)):
        return f"*/{step}"
    return _ranges_text(values)


def _ranges_text(values: Sequence[int]) -> str:
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in _runs(values))


def _runs(values: Sequence[int]) -> list[list[int]]:
    """Return sorted values, grouped where they are consecutive."""
    groups = groupby(enumerate(values), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _words(expression: str) -> str:
    # The package is imported here because it would slow start-up.
    from cron_descriptor import Options, get_description  # type: ignore[import-untyped]

    options = Options(use_24hour_time_format=True, locale_code="en_US")
    text: str = get_description(expression.strip(), options)
    return (text[0].lower() + text[1:]).replace("at 1 minutes", "at 1 minute").replace("at 1 seconds", "at 1 second")
