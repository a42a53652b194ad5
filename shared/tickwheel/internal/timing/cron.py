"""Reading a whole cron expression, in the forms that people type and paste."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import lru_cache

from tickwheel.errors import InvalidInput
from tickwheel.internal.timing.cron_days import CronDays, parse_days
from tickwheel.internal.timing.cron_fields import HOUR, MINUTE, SECOND, WEEKDAY, CronField
from tickwheel.internal.timing.short_months import skip_warnings

_MAX_LENGTH = 1000
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LAYOUT = "five fields (minute hour day month weekday) as in '0 9 * * 1-5', or six with seconds first"
# A Japanese keyboard or a word processor puts these in place of a comma or hyphen, and NFKC does not convert them.
_PUNCTUATION = str.maketrans({"\u3001": ","} | dict.fromkeys("\u30fc\u2010\u2013\u2014\u2212", "-"))
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ ?= ?(\S*) ?(.*)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class TimesOfDay:
    """Every combination of the three time fields, in order, without listing up to 86,400 of them."""

    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.hours) * len(self.minutes) * len(self.seconds)

    def __getitem__(self, index: int) -> int:
        """Return the time at this position, in seconds since midnight."""
        rest, second = divmod(index, len(self.seconds))
        hour, minute = divmod(rest, len(self.minutes))
        return self.hours[hour] * 3600 + self.minutes[minute] * 60 + self.seconds[second]

    def count_through(self, second_of_day: int) -> int:
        hour, minute, second = second_of_day // 3600, second_of_day // 60 % 60, second_of_day % 60
        whole_minutes = bisect_left(self.hours, hour) * len(self.minutes)
        if hour not in self.hours:
            return whole_minutes * len(self.seconds)
        whole_minutes += bisect_left(self.minutes, minute)
        return whole_minutes * len(self.seconds) + (bisect_right(self.seconds, second) if minute in self.minutes else 0)


@dataclass(frozen=True, slots=True)
class Cron:
    times: TimesOfDay
    days: CronDays
    # This is true if neither the minute nor the hour field starts with *. Each time then runs once, whatever the clocks
    # do.
    fixed_time: bool
    warnings: tuple[str, ...]


def tidy_expression(typed: str) -> tuple[str, str | None]:
    """Return the expression in ASCII with single spaces, and the zone that a CRON_TZ= prefix names."""
    if len(typed) > _MAX_LENGTH:
        raise InvalidInput(f"the cron expression is longer than {_MAX_LENGTH} characters; use ranges and steps")
    text = " ".join(unicodedata.normalize("NFKC", typed).translate(_PUNCTUATION).split())
    if match := _ZONE_PREFIX.fullmatch(text):
        return match[2], match[1]
    return text, None


@lru_cache(maxsize=16_384)
def parse_cron(expression: str, falls_on_last: bool) -> Cron:
    """Parse a tidied expression, refusing one that could never fire."""
    second, minute, hour, month_day, month, weekday = _six_fields(expression)
    times = TimesOfDay(HOUR.values(hour), MINUTE.values(minute), SECOND.values(second))
    warnings = [*_step_warnings(SECOND, second), *_step_warnings(MINUTE, minute), *_step_warnings(HOUR, hour)]
    if month_day == "?" and len(expression.split()) == 6 and _has_numbered_weekday(weekday):
        warnings.append("weekday 1 is Monday here, but Sunday in Quartz; a name such as MON leaves no doubt")
    days = parse_days(month_day, month, weekday, falls_on_last)
    if month_day not in ("*", "?"):
        warnings += skip_warnings(days, has_step="/" in month_day)
    return Cron(
        times=times,
        days=days,
        fixed_time=not (minute.startswith("*") or hour.startswith("*")),
        warnings=tuple(warnings),
    )


def _six_fields(expression: str) -> list[str]:
    if not expression:
        raise InvalidInput(f"the cron expression is empty; give {_LAYOUT}")
    fields = (_expand_macro(expression) if expression.startswith("@") else expression).split()
    if len(fields) > 5 and _looks_like_command(fields[5]):
        raise InvalidInput(
            f"{' '.join(fields[5:])!r} looks like a command, not a cron field; "
            f"give only the five time fields: {' '.join(fields[:5])!r}"
        )
    if not 5 <= len(fields) <= 7:
        raise InvalidInput(f"{expression!r} has {len(fields)} field{'s' * (len(fields) > 1)}; give {_LAYOUT}")
    if len(fields) == 5:
        fields.insert(0, "0")
    if any("?" in fields[position] for position in (0, 1, 2, 4)):
        raise InvalidInput(
            "'?' is only valid in the two day fields, and six fields start with seconds; "
            "for an AWS expression (minute first, year last), leave out the year"
        )
    if len(fields) == 7:
        _check_quartz(weekday=fields[5], year=fields.pop())
    return fields


def _expand_macro(expression: str) -> str:
    macro, _, rest = expression.lower().partition(" ")
    if macro == "@reboot":
        raise InvalidInput("@reboot is not a time schedule; start that command from the host's service manager")
    if macro not in _MACROS:
        raise InvalidInput(f"unknown macro {macro!r}; use {', '.join(_MACROS)} or an interval such as '@every 30s'")
    if rest:
        raise InvalidInput(f"nothing may follow {macro}, not even a command; give only {macro!r}")
    return _MACROS[macro]


def _looks_like_command(word: str) -> bool:
    """Return whether the sixth word starts a command. A mistyped weekday such as FUN does not count."""
    if re.match(r"[0-9*?]|[A-Z]{1,3}\b", word):
        return False
    return not any(word[:3].lower() == name[:3].lower() for name in WEEKDAY.names)


def _has_numbered_weekday(weekday: str) -> bool:
    return re.search(r"(^|[,-])[0-9]", weekday) is not None


def _check_quartz(weekday: str, year: str) -> None:
    if year != "*":
        raise InvalidInput(
            f"the seventh field is Quartz's year and can only be *, not {year!r}; "
            "leave it out, and limit the years with starts_at and ends_at"
        )
    if _has_numbered_weekday(weekday):
        raise InvalidInput(
            f"weekday {weekday!r} is ambiguous in a seven-field Quartz expression: Quartz counts Sunday as 1 "
            "and cron as 0; write the weekday's name, such as MON"
        )


def _step_warnings(field: CronField, text: str) -> list[str]:
    match = re.fullmatch(r"\*/([0-9]+)", text)
    if match is None or field.size % int(match[1]) == 0:
        return []
    values = ", ".join(map(str, field.values(text)))
    return [
        f"{text} in the {field.label} field means {field.label} {values} and then starts over; "
        f"for even gaps use '@every {int(match[1])}{field.label[0]}'"
    ]
