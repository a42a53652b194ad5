"""`on_short_month`, and the warning for an expression that needs it."""

import random
from calendar import month_name, monthrange
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.timing.test_against_brute_force import assert_agrees, random_calendar, random_field, random_weekdays
from tickwheel import InvalidInput
from tickwheel.internal.timing import Occurrence, Timing, describe, fill_template, parse_time, preview, to_ms
from tickwheel.internal.timing.schedule_spec import validate_schedule

NEW_YEAR = to_ms(parse_time("2027-01-01T00:00Z"))
REMEDY = "; to run on the month's last day instead, set on_short_month to last"


def last(expression, **fields):
    return Timing(cron_expression=expression, on_short_month="last", **fields)


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 9 31 * *", "01-31 02-28 03-31 04-30"),
        ("0 9 30 * *", "01-30 02-28 03-30 04-30"),
        ("0 9 29,30,31 * *", "01-29 01-30 01-31 02-28 03-29"),
        ("0 9 28,31,L 2 *", "02-28 02-28 02-29"),
        ("0 9 30-1 2 *", "02-01 02-28"),
        ("0 9 */15 4 *", "04-01 04-16 04-30"),
        ("0 9 31W * *", "01-29 02-26 03-31 04-30"),
        ("0 9 31 4 MON#1", "04-05 04-30"),
        ("0 9 */30 * FRI", "01-01 04-30 10-01 12-31"),
        ("0 9 30 2 *", "02-28 02-29 02-28"),
    ],
)
def test_a_day_that_a_month_lacks_falls_on_its_last_day_once(expression, days):
    found = preview(last(expression), NEW_YEAR, len(days.split())).next
    assert [at[5:10] for at in found] == days.split()


def test_a_last_day_on_which_the_clocks_change():
    """Cairo went from 00:00 to 01:00 on 30 April 2010, and from 24:00 back to 23:00 on 30 September."""
    after_ms = to_ms(parse_time("2010-04-01T00:00Z"))
    assert preview(last("30 0 31 4 *", timezone="Africa/Cairo"), after_ms, 1).local == ["2010-04-30T01:00:00+03:00"]
    autumn = preview(last("30 23 31 9,10 *", timezone="Africa/Cairo"), after_ms, 2)
    assert autumn.local == ["2010-09-30T23:30:00+03:00", "2010-10-31T23:30:00+02:00"]


def test_the_preview_says_why_a_run_is_where_it_is():
    timing = last("0 9 30 2,3 *", calendar={"weekends": True, "on_closed": "next"})
    found = preview(timing, NEW_YEAR, 2)
    assert found.next == ["2027-03-01T09:00:00Z", "2027-03-30T09:00:00Z"]
    assert [each.note for each in found.notes] == ["February 2027 has no day 30", "moved from 2027-02-28, a weekend"]
    assert "; a day that a month lacks falls on its last day; moved to" in found.description
    assert found.warnings == []
    assert describe(last("0 9 15 * *")) == describe(Timing(cron_expression="0 9 15 * *"))


@pytest.mark.parametrize(
    ("days", "skipped"),
    [
        ("31 * *", "in February, April, June, September and November, which have no day 31"),
        ("31W 1-4 *", "in February and April, which have no day 31"),
        ("15,30 * *", "in February, which has no day 30"),
        ("29-31 * *", "in February (except in leap years), which has no day 29"),
        ("31 2,4 MON", "in February and April, which have no day 31"),
        ("30,31W 2,6 *", "in February, which has no day 30, and in June, which has no day 31"),
    ],
)
def test_skipped_months_are_named(days, skipped):
    assert Timing(cron_expression=f"0 9 {days}").warnings() == [f"this skips a run {skipped}{REMEDY}"]


@pytest.mark.parametrize("days", ["28 * *", "28-31 * *", "*/2 * *", "31,L * *", "31 1,3 *", "31 * 0-6", "? * MON"])
def test_no_warning_where_no_month_loses_a_run(days):
    assert Timing(cron_expression=f"0 9 {days}").warnings() == []


def test_mistakes_are_named():
    with pytest.raises(InvalidInput, match=r"no day 30 in February.*on_short_month"):
        validate_schedule({"name": "a", "cron_expression": "0 9 30 2 *"})
    with pytest.raises(InvalidInput, match=r"^on_short_month: .*'skip' or 'last'$"):
        validate_schedule({"name": "a", "cron_expression": "0 9 30 2 *", "on_short_month": "first"})
    assert "no effect on an interval" in Timing(every_seconds=60, on_short_month="last").warnings()[0]


@pytest.mark.parametrize("default", ["skip", None])
def test_the_default_is_not_stored(default):
    fields = {"name": "a", "cron_expression": "0 9 31 * *"}
    assert validate_schedule(fields | {"on_short_month": default}).stored_fields() == fields


def test_the_month_is_that_of_the_schedules_zone():
    at = Occurrence(NEW_YEAR, NEW_YEAR)
    assert fill_template("{{local_month}}", name="", timezone="UTC", occurrence=at) == "2027-01"
    assert fill_template("{{local_month}}", name="", timezone="America/Lima", occurrence=at) == "2026-12"


def counted_back(year, month, number, to_weekday):
    """The oracle: try the date, and then each one before it, until one exists."""
    try:
        day = date(year, month, number)
    except ValueError:
        return counted_back(year, month, number - 1, to_weekday)
    workdays = [day.replace(day=each + 1) for each in range(monthrange(year, month)[1])]
    workdays = [each for each in workdays if each.weekday() < 5]
    return min(workdays, key=lambda each: abs(each - day)) if to_weekday else day


@pytest.mark.parametrize("seed", range(3))
def test_random_schedules_against_counting_back(seed):
    rng = random.Random(seed)
    for _ in range(15):
        late = rng.sample(range(27, 32), rng.randint(1, 3))
        month_day, numbers = rng.choice([random_field(rng, 1, 31), (",".join(map(str, late)), late)])
        terms = [(number, False) for number in numbers]
        if rng.random() < 0.3:
            month_day, terms = f"{month_day},{late[0]}W", [*terms, (late[0], True)]
        (weekday, by_weekday), (month, months) = random_weekdays(rng), random_field(rng, 1, 12)
        year, zone = rng.choice([2027, 2028, 2100]), rng.choice(["UTC", "Europe/Oslo", "Pacific/Auckland"])
        calendar, landing = random_calendar(rng, date(year, rng.choice([2, 4]), 28))

        by_number = {counted_back(year, each, *term) for each in months for term in terms}
        join = all if "*" in (month_day[0], weekday[0]) else any
        days = [date(year, 1, 1) + timedelta(days=offset) for offset in range(365)]
        due = {landing(day) for day in days if day.month in months and join([day in by_number, by_weekday(day)])}
        times = [to_ms(datetime(day.year, day.month, day.day, 9, tzinfo=ZoneInfo(zone))) for day in due if day]
        if times:
            timing = last(f"0 9 {month_day} {month} {weekday}", timezone=zone, calendar=calendar)
            start_ms = to_ms(datetime(year, 1, 1, tzinfo=ZoneInfo(zone)))
            assert_agrees(rng, timing, sorted(times), start_ms, start_ms + 365 * 86_400_000)


def test_the_warning_names_just_the_months_that_last_would_change():
    rng = random.Random(0)
    for _ in range(60):
        numbers, months = rng.sample(range(26, 32), rng.randint(1, 3)), [1, *rng.sample(range(2, 13), 6)]
        timing = Timing(cron_expression=f"0 9 {','.join(map(str, numbers))} {','.join(map(str, months))} *")
        changed = {
            month_name[month]
            for year in (2027, 2028)
            for month in months
            if any(counted_back(year, month, number, False).day not in numbers for number in numbers)
        }
        assert {name for name in month_name[1:] if name in str(timing.warnings())} == changed, timing
