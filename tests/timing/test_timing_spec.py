import subprocess
import sys

import pytest
from pydantic import ValidationError

from tickwheel.internal.timing import Occurrence, Timing, format_local, parse_time, to_ms

DAILY = {"cron_expression": "0 9 * * *"}
DAY_MS = 86_400_000


def ms(text: str) -> int:
    return to_ms(parse_time(text))


def runs(timing: Timing, after: str, until: str) -> list[tuple[str, str]]:
    """Each run's local time, and the date that it was first due on."""
    return [
        (format_local(at, timing.timezone)[:16], format_local(unshifted, timing.timezone)[:10])
        for at, unshifted in timing.last_between(ms(after), ms(until), 0, 100)
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"cron_expression": "@every 1h30m"}, {"every_seconds": 5400}),
        ({"cron_expression": "@every 30s", "every_seconds": 30}, {"every_seconds": 30}),
        ({"cron_expression": "CRON_TZ=asia/seoul 0 9 * * *", "timezone": None}, DAILY | {"timezone": "Asia/Seoul"}),
        (DAILY | {"timezone": " europe/oslo"}, DAILY | {"timezone": "Europe/Oslo"}),
        (DAILY | {"starts_at": "2027-01-04T09:00:00+09:00"}, DAILY | {"starts_at": "2027-01-04T00:00:00Z"}),
        (
            DAILY | {"calendar": {"holidays": "us-ca", "dates": ["2027-02-02", "2027-01-05", "2027-02-02"]}},
            DAILY | {"calendar": {"holidays": "US-CA", "dates": ["2027-01-05", "2027-02-02"]}},
        ),
    ],
)
def test_fields_are_normalised_once_and_for_all(given, expected):
    timing = Timing(**given)
    assert timing.model_dump(mode="json", exclude_defaults=True) == expected
    assert Timing(**timing.model_dump(mode="json")) == timing
    assert Timing.model_validate_json(timing.model_dump_json()) == timing


@pytest.mark.parametrize(
    ("given", "loc", "cause"),
    [
        ({}, ("cron_expression",), "or every_seconds"),
        (DAILY | {"every_seconds": 5}, ("every_seconds",), "not both"),
        ({"cron_expression": "@every 5s", "every_seconds": 6}, ("cron_expression",), "disagree"),
        ({"cron_expression": "TZ=Asia/Seoul @daily", "timezone": "UTC"}, ("cron_expression",), "only one of them"),
        ({"every_seconds": 1.5}, ("every_seconds",), "fractional"),
        ({"every_seconds": True}, ("every_seconds",), "number of seconds"),
        (DAILY | {"timezone": "JST"}, ("timezone",), "Asia/Tokyo"),
        (DAILY | {"timezone": "Lisbon"}, ("timezone",), "did you mean Europe/Lisbon?"),
        (DAILY | {"timezone": "../zones"}, ("timezone",), "unknown time zone"),
        (DAILY | {"starts_at": "2027-01-04T09:00:00"}, ("starts_at",), "no UTC offset"),
        (DAILY | {"starts_at": 1800000000}, ("starts_at",), "not a time"),
        (DAILY | {"ends_at": "9999-12-31T23:59:59-10:00"}, ("ends_at",), "1970 to 2999"),
        (DAILY | {"starts_at": "2027-01-02T00:00Z", "ends_at": "2027-01-01T00:00Z"}, ("ends_at",), "before starts_at"),
        (DAILY | {"calendar": {"holidays": "XX"}}, ("calendar", "holidays"), "country code"),
        (DAILY | {"calendar": {"holidays": "GB-XX"}}, ("calendar", "holidays"), "ENG"),
        (DAILY | {"calendar": {"dates": ["04/01/2027"]}}, ("calendar", "dates", 0), "not a date"),
        ({"cron_expression": "0 9 * * SUN", "calendar": {"weekends": True}}, ("calendar",), "never fires"),
        ({"cron_expression": "0 9 1 1 *", "calendar": {"holidays": "JP"}}, ("calendar",), "never fires"),
        (
            {"every_seconds": 7 * 86_400, "starts_at": "2027-01-02T12:00Z", "calendar": {"weekends": True}},
            ("calendar",),
            "never fires",
        ),
    ],
)
def test_refusal_names_the_field(given, loc, cause):
    with pytest.raises(ValidationError) as refusal:
        Timing(**given)
    [error] = refusal.value.errors()
    assert error["loc"] == loc
    assert cause in error["msg"]


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        (DAILY | {"timezone": "EST"}, "no daylight saving"),
        (DAILY | {"timezone": "Etc/GMT+9"}, "UTC-09:00"),
        ({"cron_expression": "*/45 * * * *"}, "'@every 45m'"),
        ({"cron_expression": "0 0 9 ? * 2"}, "Quartz"),
        (DAILY | {"starts_at": "2027-01-01T10:00Z", "ends_at": "2027-01-01T11:00Z"}, "never fires"),
        (DAILY | {"calendar": {"on_closed": "next"}}, "closes no days"),
    ],
)
def test_likely_mistakes_are_accepted_with_a_warning(given, warning):
    [found] = Timing(**given).warnings()
    assert warning in found


def test_interval_counts_from_the_anchor_or_begins_at_starts_at():
    assert Timing(every_seconds=30).next_after(0, 1_500) == Occurrence(31_500, 31_500)
    assert Timing(every_seconds=30).next_after(31_500, 1_500).at_ms == 61_500
    assert Timing(every_seconds=30, starts_at="1970-01-01T00:00:07Z").next_after(0, 1_500).at_ms == 7_000


@pytest.mark.parametrize("rule", [DAILY, {"every_seconds": 86_400}])
def test_bounds_are_inclusive(rule):
    timing = Timing(**rule, starts_at="2027-01-04T09:00Z", ends_at="2027-01-05T09:00Z")
    assert timing.next_after(0, 0).at_ms == ms("2027-01-04T09:00Z")
    assert timing.count_between(0, 10**18, 0) == 2
    assert timing.next_after(ms("2027-01-05T09:00Z"), 0) is None


@pytest.mark.parametrize(
    ("on_closed", "expected"),
    [
        ("skip", []),
        ("next", [("2027-05-06T08:00", "2027-05-01")]),
        ("previous", [("2027-04-30T08:00", "2027-05-01")]),
    ],
)
def test_monthly_run_in_golden_week(on_closed, expected):
    calendar = {"holidays": "JP", "weekends": True, "on_closed": on_closed}
    timing = Timing(cron_expression="0 8 1 * *", timezone="Asia/Tokyo", calendar=calendar)
    assert runs(timing, "2027-04-20T00:00Z", "2027-05-20T00:00Z") == expected


def test_shift_may_cross_the_starting_point_in_either_direction():
    saturdays, weekend = "0 9 * * SAT", {"weekends": True}
    later = Timing(cron_expression=saturdays, calendar=weekend | {"on_closed": "next"})
    earlier = Timing(cron_expression=saturdays, calendar=weekend | {"on_closed": "previous"})
    assert later.next_after(ms("2027-01-10T00:00Z"), 0) == (ms("2027-01-11T09:00Z"), ms("2027-01-09T09:00Z"))
    assert earlier.next_after(ms("2027-01-08T09:00Z"), 0) == (ms("2027-01-15T09:00Z"), ms("2027-01-16T09:00Z"))


@pytest.mark.parametrize("rule", [DAILY, {"every_seconds": 86_400, "starts_at": "2027-01-01T09:00Z"}])
def test_shifts_that_land_on_a_days_own_run_are_that_run(rule):
    timing = Timing(**rule, calendar={"weekends": True, "on_closed": "next"})
    assert runs(timing, "2027-01-08T12:00Z", "2027-01-11T12:00Z") == [("2027-01-11T09:00", "2027-01-11")]


def test_interval_that_only_meets_closed_days_ends():
    saturday = ms("2027-01-02T12:00Z")
    assert Timing(every_seconds=7 * 86_400, calendar={"weekends": True}).next_after(saturday, saturday) is None


@pytest.mark.parametrize(
    ("region", "at", "reason"),
    [
        ("JP", "2027-01-11T03:00Z", "a holiday in JP (Coming of Age Day)"),
        ("JP", "2027-01-08T15:00Z", "a weekend"),
        ("JP", "2027-01-08T14:59Z", None),
        ("JP", "2027-12-29T03:00Z", "a closed date in the calendar"),
        ("SA", "2027-01-08T03:00Z", "a weekend"),
        ("SA", "2027-01-10T03:00Z", None),
        ("CN", "2025-01-26T03:00Z", None),
    ],
)
def test_closed_reason_is_for_the_local_day_and_that_countrys_week(region, at, reason):
    calendar = {"holidays": region, "weekends": True, "dates": ["2027-12-29"]}
    assert Timing(**DAILY, timezone="Asia/Tokyo", calendar=calendar).closed_reason(ms(at)) == reason


@pytest.mark.parametrize("rule", [{"cron_expression": "* * * * * *"}, {"every_seconds": 1}])
@pytest.mark.parametrize(("calendar", "days_a_week"), [(None, 7), ({"weekends": True, "on_closed": "next"}, 5)])
def test_years_of_seconds_are_counted_without_visiting_them(rule, calendar, days_a_week):
    timing = Timing(**rule, timezone="Europe/Paris", calendar=calendar)
    start = ms("2027-01-06T00:00Z")
    end = start + 156 * 7 * DAY_MS
    assert timing.count_between(start, end, 0) == 156 * days_a_week * 86_400
    assert [run.at_ms for run in timing.last_between(start, end, 0, 2)] == [end - 1000, end]


def test_import_leaves_the_slow_libraries_for_later():
    code = "import sys, tickwheel.internal.timing; print({'holidays', 'cron_descriptor'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
