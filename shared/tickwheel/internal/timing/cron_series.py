"""The occurrences of a cron expression in a zone.

An expression and its calendar select wall times: the same times of day on each of a set of days. Those are then
placed on the zone's timeline by one of two rules. A fixed-time expression runs when the clocks first reach each
wall time. Any other runs whenever the clocks show one, which may be never or twice.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

from tickwheel.internal.timing.calendars import Calendar
from tickwheel.internal.timing.clock_changes import changes_between, first_instant, furthest_wall, offset_at, wall_at
from tickwheel.internal.timing.cron import Cron, parse_cron
from tickwheel.internal.timing.cron_days import CronDays
from tickwheel.internal.timing.instants import DAY_MS, SEARCH_DAYS, SECOND_MS, to_date, to_day
from tickwheel.internal.timing.series import Occurrence


@lru_cache(maxsize=16_384)
def cron_series(expression: str, falls_on_last: bool, zone: str, calendar: Calendar | None) -> "CronSeries":
    """Return the one series for all schedules with these fields, so that they share cached results."""
    return CronSeries(parse_cron(expression, falls_on_last), zone, calendar)


@dataclass(frozen=True, slots=True, eq=False)
class CronSeries:
    cron: Cron
    zone: str
    calendar: Calendar | None

    def next_after(self, after_ms: int) -> Occurrence | None:
        return _shared_next(self, _whole_second(after_ms))

    def count_between(self, after_ms: int, until_ms: int) -> int:
        return _shared_count(self, _whole_second(after_ms), _whole_second(until_ms))

    def count_walls(self, after_wall: int, until_wall: int) -> int:
        """Return how many selected wall times lie in (after_wall, until_wall]."""
        return sum(
            self._times_through(until_wall, day) - self._times_through(after_wall, day)
            for day, _ in self._run_days(after_wall // DAY_MS, until_wall // DAY_MS)
        )

    def _next_fixed_time(self, after_ms: int) -> Occurrence | None:
        found = self._next_wall(furthest_wall(self.zone, after_ms))
        return found and self._occurrence(first_instant(self.zone, found[0]), *found)

    def _next_real_time(self, after_ms: int) -> Occurrence | None:
        offset = offset_at(self.zone, after_ms)
        searched_ms = after_ms
        while found := self._next_wall(after_ms + offset):
            at_ms = found[0] - offset
            change = next(changes_between(self.zone, searched_ms, at_ms), None)
            if change is None:
                return self._occurrence(at_ms, *found)
            # The clocks change first, so search again from what they show then.
            searched_ms, after_ms, offset = change.at_ms, change.at_ms - 1, change.new_wall - change.at_ms
        return None

    def _count_fixed_time(self, after_ms: int, until_ms: int) -> int:
        total = self.count_walls(furthest_wall(self.zone, after_ms), furthest_wall(self.zone, until_ms))
        for change in changes_between(self.zone, after_ms, until_ms):
            if change.is_gap:  # All the times in a gap, and the one at its end, are a single run.
                total -= max(0, self.count_walls(change.old_wall - 1, change.new_wall) - 1)
        return total

    def _count_real_time(self, after_ms: int, until_ms: int) -> int:
        total, after_wall = 0, wall_at(self.zone, after_ms)
        for change in changes_between(self.zone, after_ms, until_ms):
            total += self.count_walls(after_wall, change.old_wall - 1)
            after_wall = change.new_wall - 1
        return total + self.count_walls(after_wall, wall_at(self.zone, until_ms))

    def _occurrence(self, at_ms: int, wall: int, unshifted_wall: int) -> Occurrence:
        return Occurrence(at_ms, at_ms if wall == unshifted_wall else first_instant(self.zone, unshifted_wall))

    def _next_wall(self, after_wall: int) -> tuple[int, int] | None:
        """Return the next selected wall time, and what it was before the calendar shifted it."""
        first_day = after_wall // DAY_MS
        for day, source_day in self._run_days(first_day, first_day + SEARCH_DAYS):
            passed = self._times_through(after_wall, day)
            if passed < len(self.cron.times):
                time_ms = self.cron.times[passed] * SECOND_MS
                return day * DAY_MS + time_ms, source_day * DAY_MS + time_ms
        return None

    def _times_through(self, wall: int, day: int) -> int:
        """Return how many of a day's times are at or before a wall time."""
        wall_day, time_ms = divmod(wall, DAY_MS)
        if wall_day == day:
            return self.cron.times.count_through(time_ms // SECOND_MS)
        return len(self.cron.times) if wall_day > day else 0

    def _run_days(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        month = to_date(first).replace(day=1)
        while to_day(month) <= last:
            for day, source_day in _run_days_in_month(self.cron.days, self.calendar, month).items():
                if first <= day <= last:
                    yield day, source_day
            month = _month_after(month)


@lru_cache(maxsize=16_384)
def _shared_next(series: CronSeries, after_ms: int) -> Occurrence | None:
    return series._next_fixed_time(after_ms) if series.cron.fixed_time else series._next_real_time(after_ms)


@lru_cache(maxsize=4096)
def _shared_count(series: CronSeries, after_ms: int, until_ms: int) -> int:
    count = series._count_fixed_time if series.cron.fixed_time else series._count_real_time
    return count(after_ms, until_ms)


@lru_cache(maxsize=8192)
def _run_days_in_month(days: CronDays, calendar: Calendar | None, month: date) -> Mapping[int, int]:
    """Return the days of a month that have runs, in order, each with the day that its runs were first meant for."""
    first, last = to_day(month), to_day(_month_after(month)) - 1
    if calendar is None:
        return {first + number - 1: first + number - 1 for number in sorted(days.in_month(month.year, month.month))}
    sources: dict[int, int] = {}
    for source in calendar.source_days(first, last):
        day = calendar.landing_day(source) if days.matches(to_date(source)) else None
        # Where runs coincide, the day's own comes first, then the earliest of those shifted onto it.
        if day is not None and first <= day <= last and (day == source or day not in sources):
            sources[day] = source
    return sources


def _month_after(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1)


def _whole_second(at_ms: int) -> int:
    return at_ms - at_ms % SECOND_MS
