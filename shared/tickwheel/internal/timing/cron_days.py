"""Which days the day-of-month, month and weekday fields select.

croniter is dependable on naive dates and on one kind of term at a time, so that is all it is asked. Its answer
depends only on a month's length and first weekday, so it is asked once for each such shape.
"""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from tickwheel.errors import InvalidInput
from tickwheel.internal.timing.cron_fields import MONTH, MONTH_DAY, WEEKDAY

# Weekdays and leap years repeat every 28 years, so these years hold every shape of every month.
_SAMPLE_YEARS = range(2001, 2029)
_SAMPLE_MONTHS = {monthrange(year, month): date(year, month, 1) for year in _SAMPLE_YEARS for month in (1, 2, 4)}


@dataclass(frozen=True, slots=True)
class DayField:
    """A day field as plain values, and special terms in one spelling: L, LW, 15W, 5L, 1#2."""

    plain: tuple[int, ...]
    special: tuple[str, ...]

    @property
    def terms(self) -> tuple[str, ...]:
        return (",".join(map(str, self.plain)), *self.special) if self.plain else self.special

    def moved_into(self, length: int) -> "DayField":
        """Return these days of the month, with any beyond a month of this length moved to its last day."""
        plain = {min(number, length) for number in self.plain}
        special = {"LW" if _is_beyond(term, length) else term for term in self.special}
        return DayField(tuple(sorted(plain)), tuple(sorted(special)))

    def lost_in(self, length: int) -> list[int]:
        """Return the days that a month of this length lacks, unless another term gives it a run in their place."""
        lost = []
        if length not in self.plain and "L" not in self.special:
            lost += [number for number in self.plain if number > length]
        if f"{length}W" not in self.special and "LW" not in self.special:
            lost += [int(term[:-1]) for term in self.special if _is_beyond(term, length)]
        return sorted(lost)


@dataclass(frozen=True, slots=True)
class CronDays:
    month_days: DayField
    months: tuple[int, ...]
    weekdays: DayField
    either_matches: bool
    # With this, a day of the month that a month lacks falls on its last day.
    falls_on_last: bool

    def in_month(self, year: int, month: int) -> frozenset[int]:
        if month not in self.months:
            return frozenset()
        return _days_in_shape(self, _SAMPLE_MONTHS[monthrange(year, month)])

    def matches(self, day: date) -> bool:
        return day.day in self.in_month(day.year, day.month)

    def first_lost(self, year: int, month: int) -> int | None:
        """Return the first selected day that this month lacks, and so skips or moves to its last day."""
        if month not in self.months or (self.either_matches and len(self.weekdays.plain) == WEEKDAY.size):
            return None
        return next(iter(self.month_days.lost_in(monthrange(year, month)[1])), None)


@lru_cache(maxsize=4096)
def parse_days(month_day: str, month: str, weekday: str, falls_on_last: bool) -> CronDays:
    month_day, weekday = ("*" if text == "?" else text for text in (month_day, weekday))
    days = CronDays(
        month_days=_parse_month_days(month_day),
        months=MONTH.values(month),
        weekdays=_parse_weekdays(weekday),
        either_matches=not (month_day.startswith("*") or weekday.startswith("*")),
        falls_on_last=falls_on_last,
    )
    if any(days.in_month(year, number) for year in _SAMPLE_YEARS for number in days.months):
        return days
    if weekday == "*":
        names = " or ".join(MONTH.names[number - 1] for number in days.months)
        raise InvalidInput(
            f"this never fires: there is no day {month_day} in {names}; "
            "for a month's last day, write L or set on_short_month to last"
        )
    raise InvalidInput(
        f"this never fires: no date has day of month {month_day}, month {month} and weekday {weekday} "
        "(when a day field starts with *, both day fields must match)"
    )


def _parse_month_days(text: str) -> DayField:
    plain: set[int] = set()
    special: set[str] = set()
    for item in MONTH_DAY.items(text):
        if item in ("L", "LW"):
            special.add(item)
        elif match := re.fullmatch(r"([0-9]+)W", item):
            special.add(f"{MONTH_DAY.value(match[1])}W")
        elif "L" in item or "W" in item:
            raise InvalidInput(f"cannot read {item!r} in the day of month field; L and W are written L, LW or 15W")
        else:
            plain.update(MONTH_DAY.expand(item))
    return DayField(tuple(sorted(plain)), tuple(sorted(special)))


def _parse_weekdays(text: str) -> DayField:
    plain: set[int] = set()
    special: set[str] = set()
    for item in WEEKDAY.items(text):
        if match := re.fullmatch(r"(\w+)#([0-9]+)", item):
            if not 1 <= int(match[2]) <= 5:
                raise InvalidInput(f"{item!r} is out of range: a weekday comes at most 5 times a month; use #1 to #5")
            special.add(f"{WEEKDAY.wrap(WEEKDAY.value(match[1]))}#{int(match[2])}")
        elif match := re.fullmatch(r"(\w+)L", item):
            special.add(f"{WEEKDAY.wrap(WEEKDAY.value(match[1]))}L")
        elif item.startswith("L"):
            raise InvalidInput("in the weekday field L follows a weekday: 5L or FRIL is the month's last Friday")
        else:
            plain.update(WEEKDAY.expand(item))
    return DayField(tuple(sorted(plain)), tuple(sorted(special)))


@lru_cache(maxsize=8192)
def _days_in_shape(days: CronDays, first: date) -> frozenset[int]:
    length = monthrange(first.year, first.month)[1]
    month_days = days.month_days.moved_into(length) if days.falls_on_last else days.month_days
    by_number = frozenset[int]().union(*(_month_day_term(term, first) for term in month_days.terms))
    by_weekday = frozenset[int]().union(*(_weekday_term(term, first) for term in days.weekdays.terms))
    return by_number | by_weekday if days.either_matches else by_number & by_weekday


def _month_day_term(term: str, first: date) -> frozenset[int]:
    # croniter moves 31W to the end of a shorter month, which is what LW means and 31W does not.
    if term == "LW":
        return _ask_croniter("0 0 31W * *", first)
    if _is_beyond(term, monthrange(first.year, first.month)[1]):
        return frozenset()
    return _ask_croniter(f"0 0 {term} * *", first)


def _is_beyond(term: str, length: int) -> bool:
    """Return whether this is a term such as 31W, for a day that a month of this length lacks."""
    return term.endswith("W") and term != "LW" and int(term[:-1]) > length


def _weekday_term(term: str, first: date) -> frozenset[int]:
    return _ask_croniter(f"0 0 * * L{term[:-1]}" if term.endswith("L") else f"0 0 * * {term}", first)


@lru_cache(maxsize=8192)
def _ask_croniter(expression: str, first: date) -> frozenset[int]:
    from croniter import croniter  # The import is late because most clients never read a cron expression.

    walk = croniter(expression, datetime.combine(first, time()) - timedelta(minutes=1), day_or=False)
    found = set()
    while (day := walk.get_next(datetime)).month == first.month and day.year == first.year:
        found.add(day.day)
    return frozenset(found)
