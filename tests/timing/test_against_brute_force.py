"""Random schedules, checked against a slow walk that shares no logic with the code under test."""

import random
from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta

import pytest

from tickwheel.internal.timing import Occurrence, Timing, describe, load_zone, to_ms

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)
# Days on which the clocks change: by an hour, half an hour, two hours or a whole day, and across midnight.
CLOCK_CHANGES = [
    ("America/Chicago", "2027-03-14"),
    ("America/Chicago", "2027-11-07"),
    ("Europe/Dublin", "2028-03-26"),
    ("Europe/Dublin", "2027-10-31"),
    ("Australia/Lord_Howe", "2027-04-04"),
    ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2024-04-07"),
    ("America/Santiago", "2024-09-08"),
    ("America/Nuuk", "2025-03-30"),
    ("America/Havana", "2024-11-03"),
    ("Antarctica/Troll", "2027-10-31"),
    ("America/St_Johns", "2009-11-01"),
    ("Pacific/Fakaofo", "2011-12-30"),
    ("Africa/Cairo", "2024-04-26"),
]

DayTest = Callable[[date], bool]


def random_field(rng: random.Random, low: int, high: int) -> tuple[str, set[int]]:
    cycle = list(range(low, high + 1))
    step = rng.choice([1, 1, 2, 3, 7])
    suffix = f"/{step}" if step > 1 else ""
    match rng.randrange(3):
        case 0:
            return f"*{suffix}", set(cycle[::step])
        case 1:
            values = rng.sample([*cycle[:4], cycle[-1], rng.choice(cycle)], 3)
            return ",".join(map(str, values)), set(values)
        case _:
            start, length = rng.randrange(len(cycle)), rng.randint(1, len(cycle))
            values = (cycle * 2)[start : start + length]
            return f"{values[0]}-{values[-1]}{suffix}", set(values[::step])


def month_of(day: date) -> list[date]:
    return [day.replace(day=number + 1) for number in range(monthrange(day.year, day.month)[1])]


def is_nearest_workday(day: date, number: int) -> bool:
    workdays = [other for other in month_of(day) if other.weekday() < 5]
    return number <= len(month_of(day)) and day == min(workdays, key=lambda other: abs(other.day - number))


def random_month_days(rng: random.Random) -> tuple[str, DayTest]:
    text, values = random_field(rng, 1, 31)
    number = rng.choice([1, 2, 15, 28, 29, 30, 31])
    special, is_special = rng.choice(
        [
            ("L", lambda day: day == month_of(day)[-1]),
            ("LW", lambda day: is_nearest_workday(day, len(month_of(day)))),
            (f"{number}W", lambda day: is_nearest_workday(day, number)),
        ]
    )
    return combine(rng, (text, lambda day: day.day in values), (special, is_special))


def random_weekdays(rng: random.Random) -> tuple[str, DayTest]:
    text, values = random_field(rng, 0, 6)
    weekday, nth = rng.randint(0, 7), rng.randint(1, 5)
    suffix, in_week = rng.choice(
        [("L", lambda day: (day + 7 * DAY).month != day.month), (f"#{nth}", lambda day: (day.day + 6) // 7 == nth)]
    )
    return combine(
        rng,
        (text, lambda day: day.isoweekday() % 7 in values),
        (f"{weekday}{suffix}", lambda day: day.isoweekday() % 7 == weekday % 7 and in_week(day)),
    )


def combine(rng: random.Random, plain: tuple[str, DayTest], special: tuple[str, DayTest]) -> tuple[str, DayTest]:
    both = (f"{plain[0]},{special[0]}", lambda day: plain[1](day) or special[1](day))
    return rng.choice([("*", lambda day: True), plain, special, both])


def clock_readings(zone: str, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime, list[datetime]]]:
    """Each minute, what the clocks show, and the wall times that they have just reached for the first time."""
    rules = load_zone(zone)
    furthest = start.astimezone(rules).replace(tzinfo=None) - MINUTE
    for index in range((end - start) // MINUTE):
        moment = start + index * MINUTE
        wall = moment.astimezone(rules).replace(tzinfo=None)
        reached = []
        while furthest < wall:
            furthest += MINUTE
            reached.append(furthest)
        yield moment, wall, reached


def random_calendar(rng: random.Random, around: date) -> tuple[dict | None, Callable[[date], date | None]]:
    closed = {around + rng.randint(-2, 2) * DAY for _ in range(rng.randrange(4))}
    on_closed = rng.choice(["skip", "next", "previous"])

    def landing(day: date) -> date | None:
        while day in closed:
            if on_closed == "skip":
                return None
            day += DAY if on_closed == "next" else -DAY
        return day

    return ({"dates": closed, "on_closed": on_closed} if closed else None), landing


def assert_agrees(rng: random.Random, timing: Timing, expected: list[int], start_ms: int, end_ms: int) -> None:
    expected = [at for at in expected if start_ms < at <= end_ms]
    middle = (start_ms + end_ms) // 2
    probes = [start_ms, *(int(rng.triangular(start_ms, end_ms, middle)) for _ in range(10))]
    probes += [at - rng.randrange(2) for at in rng.sample(expected, min(10, len(expected)))]
    assert [found.at_ms for found in timing.last_between(start_ms, end_ms, 0, 10**6)] == expected, timing
    for after_ms in probes:
        until_ms = rng.choice([probe for probe in [*probes, end_ms] if probe >= after_ms])
        between = [at for at in expected if after_ms < at <= until_ms]
        assert timing.count_between(after_ms, until_ms, 0) == len(between), timing
        assert [found.at_ms for found in timing.last_between(after_ms, until_ms, 0, 3)] == between[-3:], timing
        if between:
            assert timing.next_after(after_ms, 0).at_ms == between[0], timing


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_cron_times_across_a_clock_change(zone, day):
    rng = random.Random(zone + day)
    centre = datetime.fromisoformat(day).replace(tzinfo=UTC)
    readings = list(clock_readings(zone, centre - 4 * DAY, centre + 4 * DAY))
    for _ in range(5):
        (minute, minutes), (hour, hours) = random_field(rng, 0, 59), random_field(rng, 0, 23)
        weekday, weekdays = rng.choice([("*", range(7)), random_field(rng, 0, 6)])
        second = rng.choice([0, 0, 59])
        calendar, landing = random_calendar(rng, centre.date())
        days = [centre.date() + offset * DAY for offset in range(-9, 10)]
        run_days = {landing(day) for day in days if day.isoweekday() % 7 in weekdays}
        fixed_time = "*" not in minute + hour
        expected = [
            to_ms(moment) + (second * 1000 if due == wall else 0)
            for moment, wall, reached in readings
            for due in (reached if fixed_time else [wall])
            if due.minute in minutes and due.hour in hours and due.date() in run_days
        ]
        timing = Timing(cron_expression=f"{second} {minute} {hour} * * {weekday}", timezone=zone, calendar=calendar)
        assert_agrees(rng, timing, sorted(set(expected)), to_ms(centre - 3 * DAY), to_ms(centre + 3 * DAY))
        assert zone in describe(timing)


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_intervals_under_a_calendar_across_a_clock_change(zone, day):
    rng = random.Random(zone + day)
    centre = datetime.fromisoformat(day).replace(tzinfo=UTC)
    readings = list(clock_readings(zone, centre - 5 * DAY, centre + 5 * DAY))
    first_reached = {wall: moment for moment, _, reached in readings for wall in reached}
    for _ in range(3):
        step, first = rng.choice([20, 35, 60, 97, 600, 1440]), rng.randrange(1440)
        calendar, landing = random_calendar(rng, centre.date())
        expected = {
            moment if lands == wall.date() else first_reached[datetime.combine(lands, wall.time())]
            for moment, wall, _ in readings[first::step]
            if (lands := landing(wall.date()))
        }
        timing = Timing(every_seconds=step * 60, starts_at=readings[first][0], timezone=zone, calendar=calendar)
        assert_agrees(rng, timing, sorted(map(to_ms, expected)), to_ms(centre - 4 * DAY), to_ms(centre + 4 * DAY))


@pytest.mark.parametrize("seed", range(3))
def test_day_fields_over_a_year(seed):
    rng = random.Random(seed)
    for _ in range(20):
        (month_day, by_number), (weekday, by_weekday) = random_month_days(rng), random_weekdays(rng)
        month, months = random_field(rng, 1, 12)
        start = datetime(rng.randint(1990, 2110), 1, 1, tzinfo=UTC)
        join = all if "*" in (month_day[0], weekday[0]) else any
        days = [start + offset * DAY for offset in range(366)]
        due = [to_ms(day) for day in days if day.month in months and join([by_number(day), by_weekday(day)])]
        if due:
            timing = Timing(cron_expression=f"0 0 {month_day} {month} {weekday}")
            found = timing.last_between(to_ms(start) - 1, to_ms(days[-1]), 0, 400)
            assert found == [Occurrence(at, at) for at in due], timing
            assert describe(timing).startswith("At 00:00")
