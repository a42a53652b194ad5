"""Telling the user about months that lack a day which their expression selects."""

from dataclasses import replace
from datetime import date

from tickwheel.internal.timing.cron_days import CronDays
from tickwheel.internal.timing.cron_fields import MONTH

REMEDY = "to run on the month's last day instead, set on_short_month to last"
_COMMON_YEAR, _LEAP_YEAR = 2027, 2028


def short_months(days: CronDays) -> dict[int, list[str]]:
    """Return the names of the months that are too short, by the first selected day that they lack."""
    months: dict[int, list[str]] = {}
    for month, name in enumerate(MONTH.names, 1):
        if lost := days.first_lost(_LEAP_YEAR, month):
            months.setdefault(lost, []).append(name)
        elif lost := days.first_lost(_COMMON_YEAR, month):
            months.setdefault(lost, []).append(f"{name} (except in leap years)")
    return months


def skip_warnings(days: CronDays, has_step: bool) -> list[str]:
    """A step such as */2 reaches the 31st without meaning that day, so it gets no warning."""
    if days.falls_on_last or (has_step and days.month_days.plain[0] <= 28):
        return []
    clauses = [
        f"in {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}, "
        f"which {'has' if len(names) == 1 else 'have'} no day {lost}"
        for lost, names in short_months(days).items()
    ]
    return [f"this skips a run {', and '.join(clauses)}; {REMEDY}"] if clauses else []


def moved_note(days: CronDays, day: date) -> str | None:
    """Say why there is a run on this day, if that is only because its month is short."""
    if not days.falls_on_last or replace(days, falls_on_last=False).matches(day) or not days.matches(day):
        return None
    return f"{MONTH.names[day.month - 1]} {day.year} has no day {days.first_lost(day.year, day.month)}"


def skipped_note(days: CronDays, day: date) -> str | None:
    """Say why there is no run on this day, if that is only because short months are skipped."""
    return moved_note(replace(days, falls_on_last=True), day) if not days.falls_on_last else None
