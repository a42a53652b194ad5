"""The occurrences of a fixed interval, which follows real time and knows a zone only through its calendar."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tickwheel.internal.timing.calendars import Calendar
from tickwheel.internal.timing.clock_changes import changes_between, first_instant, offset_at, wall_at
from tickwheel.internal.timing.instants import DAY_MS, SEARCH_DAYS
from tickwheel.internal.timing.series import Occurrence


class IntervalSeries(NamedTuple):
    first_ms: int
    step_ms: int

    def next_after(self, after_ms: int) -> Occurrence:
        at_ms = self.first_ms + self._count_through(after_ms) * self.step_ms
        return Occurrence(at_ms, at_ms)

    def count_between(self, after_ms: int, until_ms: int) -> int:
        return self._count_through(until_ms) - self._count_through(after_ms)

    def _count_through(self, at_ms: int) -> int:
        return max(0, (at_ms - self.first_ms) // self.step_ms + 1)


class _Stretch(NamedTuple):
    """Evenly spaced runs that the calendar moved by the same amount, possibly none."""

    instants: range
    shift_ms: int


@dataclass(frozen=True, slots=True)
class CalendarIntervalSeries:
    """An interval under a calendar, worked out a day's stretch at a time so that short steps cost no more."""

    ticks: IntervalSeries
    zone: str
    calendar: Calendar

    def next_after(self, after_ms: int) -> Occurrence | None:
        first_day = self._day(after_ms)
        best: Occurrence | None = None
        for day, stretch in self._stretches(first_day, max(first_day, self._day(self.ticks.first_ms)) + SEARCH_DAYS):
            if best and day > self._day(best.at_ms):
                break
            if later := stretch.instants[bisect_right(stretch.instants, after_ms) :]:
                found = Occurrence(later[0], later[0] - stretch.shift_ms)
                best = min(best or found, found, key=_precedence)
        return best

    def count_between(self, after_ms: int, until_ms: int) -> int:
        stretches = [
            instants[bisect_right(instants, after_ms) : bisect_right(instants, until_ms)]
            for _, (instants, _) in self._stretches(self._day(after_ms), self._day(until_ms))
        ]
        # Stretches share one step, so only those in the same phase can land on the same instants.
        total = 0
        counted_through: dict[int, int] = {}
        for instants in sorted(filter(None, stretches), key=lambda instants: instants.start):
            phase = instants.start % self.ticks.step_ms
            if fresh := instants[bisect_right(instants, counted_through.get(phase, after_ms)) :]:
                total += len(fresh)
                counted_through[phase] = fresh[-1]
        return total

    def _day(self, at_ms: int) -> int:
        return wall_at(self.zone, at_ms) // DAY_MS

    def _stretches(self, first_day: int, last_day: int) -> Iterator[tuple[int, _Stretch]]:
        """Return every stretch that may land in these days, with the day it lands on, in order of that day."""
        # The search starts a day early, because a gap at midnight carries a shifted run into the next day.
        sources = self.calendar.source_days(first_day - 1, last_day)
        at_ms = self.ticks.next_after(first_instant(self.zone, sources.start * DAY_MS) - 1).at_ms
        while (day := self._day(at_ms)) < sources.stop:
            offset = offset_at(self.zone, at_ms)
            midnight_ms = (day + 1) * DAY_MS - offset
            change = next(changes_between(self.zone, at_ms, midnight_ms), None)
            instants = range(at_ms, change.at_ms if change else midnight_ms, self.ticks.step_ms)
            landing = self.calendar.landing_day(day)
            if landing == day:
                yield day, _Stretch(instants, 0)
            elif landing is not None:
                for stretch in self._shift(instants, to_wall=offset + (landing - day) * DAY_MS):
                    yield landing, stretch
            at_ms = instants[-1] + instants.step

    def _shift(self, instants: range, to_wall: int) -> Iterator[_Stretch]:
        """Move each instant to when the clocks first reach the wall time `instant + to_wall`."""
        first_wall = instants.start + to_wall
        for change in changes_between(self.zone, first_wall - DAY_MS, first_wall + 2 * DAY_MS):
            gap_start = bisect_left(instants, change.old_wall - to_wall)
            gap_end = max(gap_start, bisect_left(instants, change.new_wall - to_wall))
            yield from self._shift_evenly(instants[:gap_start], to_wall)
            yield from self._shift_evenly(instants[gap_start:gap_end][:1], to_wall)
            instants = instants[gap_end:]
        yield from self._shift_evenly(instants, to_wall)

    def _shift_evenly(self, instants: range, to_wall: int) -> Iterator[_Stretch]:
        if instants:
            shift_ms = first_instant(self.zone, instants.start + to_wall) - instants.start
            yield _Stretch(range(instants.start + shift_ms, instants.stop + shift_ms, instants.step), shift_ms)


def _precedence(occurrence: Occurrence) -> tuple[int, bool, int]:
    """Sort the earliest first. Where runs coincide, prefer the unshifted one, then the one that was due first."""
    return occurrence.at_ms, occurrence.at_ms != occurrence.unshifted_ms, occurrence.unshifted_ms
