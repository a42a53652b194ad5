import pytest

from tickwheel.internal.timing import Timing, describe, parse_time, preview, to_ms


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 17 * * 1-5", "At 17:00, on Monday through Friday"),
        ("0 9 * * 7", "At 09:00, on Sunday"),
        ("0 9 13 * FRI", "At 09:00, on day 13 of the month, and also on Friday"),
        ("0 9 */20 * FRI", "At 09:00, on day 1 and 21 of the month, but only on Friday"),
        ("0 9 1-31 * FRI", "At 09:00, every day"),
        ("0 9 L 2 *", "At 09:00, on the last day of the month, in February"),
        ("*/25 * * * *", "At 0, 25, and 50 minutes past the hour"),
        ("*/5 9-11,14 * * *", "Every 5 minutes, from 09:00 to 11:59 and from 14:00 to 14:59"),
        ("*/10 * * * * *", "Every 10 seconds"),
    ],
)
def test_cron_in_words(expression, words):
    assert describe(Timing(cron_expression=expression, timezone="Asia/Seoul")) == f"{words} (Asia/Seoul)"


def test_interval_bounds_calendar_and_jitter_in_words():
    calendar = {"holidays": "JP", "weekends": True, "on_closed": "next"}
    timing = Timing(every_seconds=5400, starts_at="2027-01-04T00:00Z", calendar=calendar, jitter_seconds=60)
    assert describe(timing) == (
        "Every 1 hour 30 minutes (UTC), from 2027-01-04T00:00:00+00:00; moved to the next business day when due on "
        "weekends and holidays in JP; delayed by up to 1 minute of jitter"
    )


@pytest.mark.parametrize(
    ("expression", "after", "at", "note"),
    [
        ("30 2 * * *", "2027-03-26T12:00Z", "2027-03-28T01:00:00Z", "forward from 02:00 to 03:00; what was due"),
        ("30 2 * * *", "2027-10-29T12:00Z", "2027-10-31T00:30:00Z", "02:30 comes twice"),
        ("30 * * * *", "2027-03-28T00:00Z", "2027-03-28T01:30:00Z", "do not run"),
        ("30 * * * *", "2027-10-31T00:00Z", "2027-10-31T01:30:00Z", "the second 02:30"),
        ("@every 24h", "2027-03-26T12:00Z", "2027-03-28T12:00:00Z", "its local time moves"),
    ],
)
def test_only_the_run_that_daylight_saving_touches_has_a_note(expression, after, at, note):
    timing = Timing(cron_expression=expression, timezone="Europe/Paris")
    [found] = preview(timing, to_ms(parse_time(after)), 4).notes
    assert found.at == at
    assert note in found.note


def test_shifted_run_says_where_it_came_from():
    calendar = {"holidays": "JP", "on_closed": "next"}
    timing = Timing(cron_expression="0 9 11 * *", timezone="Asia/Tokyo", calendar=calendar)
    result = preview(timing, to_ms(parse_time("2027-01-01T00:00Z")), 1)
    assert (result.next, result.local) == (["2027-01-12T00:00:00Z"], ["2027-01-12T09:00:00+09:00"])
    assert result.notes[0].note == "moved from 2027-01-11, a holiday in JP (Coming of Age Day)"
