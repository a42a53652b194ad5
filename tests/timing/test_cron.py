import pytest
from pydantic import ValidationError

from tickwheel.internal.timing import Timing, parse_time, preview, to_ms


def local_times(expression: str, zone: str, after: str, count: int) -> list[str]:
    return preview(Timing(cron_expression=expression, timezone=zone), to_ms(parse_time(after)), count).local


@pytest.mark.parametrize(
    ("expression", "after", "expected"),
    [
        ("40 2 * * *", "2027-03-13T12:00-06:00", ["2027-03-14T03:00:00-05:00", "2027-03-15T02:40:00-05:00"]),
        ("10,50 2,3 * * *", "2027-03-14T00:00-06:00", ["2027-03-14T03:00:00-05:00", "2027-03-14T03:10:00-05:00"]),
        ("*/20 2 * * *", "2027-03-14T00:00-06:00", ["2027-03-15T02:00:00-05:00", "2027-03-15T02:20:00-05:00"]),
        ("40 1 * * *", "2027-11-07T00:00-05:00", ["2027-11-07T01:40:00-05:00", "2027-11-08T01:40:00-06:00"]),
        ("40 1 * * *", "2027-11-07T01:10-06:00", ["2027-11-08T01:40:00-06:00"]),
        ("40 * * * *", "2027-11-07T01:00-05:00", ["2027-11-07T01:40:00-05:00", "2027-11-07T01:40:00-06:00"]),
        ("*/30 40 1 * * *", "2027-11-07T01:40:10-05:00", ["2027-11-07T01:40:30-05:00", "2027-11-08T01:40:00-06:00"]),
    ],
)
def test_daylight_saving(expression, after, expected):
    assert local_times(expression, "America/Chicago", after, len(expected)) == expected


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("31W * *", ["2027-01-29", "2027-03-31", "2027-05-31", "2027-07-30"]),
        ("1W 5 *", ["2027-05-03"]),
        ("LW * *", ["2027-01-29", "2027-02-26"]),
        ("10,L * *", ["2027-01-10", "2027-01-31", "2027-02-10", "2027-02-28"]),
        ("* * THUL,7#1", ["2027-01-03", "2027-01-28", "2027-02-07"]),
        ("6 * MON", ["2027-01-04", "2027-01-06", "2027-01-11"]),
        ("*/10 * MON", ["2027-01-11", "2027-02-01"]),
        ("* * 6-7", ["2027-01-02", "2027-01-03", "2027-01-09"]),
        ("* * FRI-TUE/2", ["2027-01-03", "2027-01-05", "2027-01-08"]),
        ("7-7 * *", ["2027-01-07", "2027-02-07"]),
        ("* 2 MON#5", ["2044-02-29", "2072-02-29", "2112-02-29"]),
    ],
)
def test_day_fields(days, expected):
    found = local_times(f"0 0 {days}", "UTC", "2027-01-01T00:00Z", len(expected))
    assert [time[:10] for time in found] == expected


def as_full_width(text: str) -> str:
    return "".join("\u3000" if letter == " " else chr(ord(letter) + 0xFEE0) for letter in text)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (" 20\t7  * * *\r\n", "20 7 * * *"),
        (as_full_width("*/20 7-8 * * TUE,SAT"), "*/20 7-8 * * 2,6"),
        ("5\u300135 7\u30fc8 * * *", "5,35 7-8 * * *"),
        ("00 07 * march Tues-thursday", "0 7 * 3 2-4"),
        ("0 20 7 ? * SAT *", "20 7 * * 6"),
        ("10/20 7 * * *", "10,30,50 7 * * *"),
        ("0 21-3/3 * * *", "0 0,3,21 * * *"),
        ("@Weekly", "0 0 * * 7"),
    ],
)
def test_typed_forms_mean_the_plain_one(typed, plain):
    assert local_times(typed, "UTC", "2027-01-01T00:00Z", 30) == local_times(plain, "UTC", "2027-01-01T00:00Z", 30)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (" ", "is empty"),
        ("5 4 *", "has 3 fields"),
        ("5 4 * * * backup --all", "looks like a command"),
        ("@daily backup", "nothing may follow @daily"),
        ("@reboot", "not a time schedule"),
        ("@fortnightly", "unknown macro"),
        ("5 4 31 2,11 *", "no day 31 in February or November"),
        ("5 4 30W 2 *", "never fires"),
        ("5 4 */30 * TUE#3", "both day fields must match"),
        ("5 25 * * *", "hour 25 is out of range; use 0-23"),
        ("5 4 * 0 *", "month 0 is out of range"),
        ("5 4 * * TUE#0", "use #1 to #5"),
        ("5 4 * * L", "5L or FRIL"),
        ("5 4 L-2 * *", "L, LW or 15W"),
        ("5 4 * JAM *", "unknown month 'JAM'"),
        ("0 5 4 * * MOM", "unknown weekday 'MOM'"),
        ("5 1-4/0 * * *", "must be 1 or more"),
        ("5, 4 * * *", "empty list item"),
        ("5 4- * * *", "has no end"),
        ("0~30 4 * * *", "cannot read '0~30' in the minute field"),
        ("5 4 ? * MON *", "leave out the year"),
        ("0 5 4 ? * 6L *", "Quartz counts Sunday as 1"),
        ("0 5 4 * * ? 2030", "starts_at and ends_at"),
        ("@every 1500ms", "whole number of seconds"),
        ("@every 0s", "whole number of seconds"),
        ("@every 30", "like '@every 30s'"),
        ("CRON_TZ=Mars/Olympus 5 4 * * *", "unknown time zone"),
        ("1," * 600 + "1 * * * *", "longer than 1000"),
    ],
)
def test_refusal_names_the_cause(expression, cause):
    with pytest.raises(ValidationError) as refusal:
        Timing(cron_expression=expression)
    [error] = refusal.value.errors()
    assert error["loc"] == ("cron_expression",)
    assert cause in error["msg"]
