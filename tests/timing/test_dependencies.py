"""What old releases of our dependencies get wrong. `make test` also runs this with their lowest allowed versions."""

from datetime import UTC, date, datetime, timedelta

from tests.harness.lowest import lower_bounds
from tickwheel.internal.timing.cron_days import _ask_croniter
from tickwheel.internal.timing.zones import load_zone


def test_zones_follow_their_recent_changes():
    july = datetime(2027, 7, 1, tzinfo=UTC)
    hours = {"America/Mexico_City": -6, "Asia/Almaty": 5, "America/Asuncion": -3, "America/Coyhaique": -3}
    assert {name: july.astimezone(load_zone(name)).utcoffset() / timedelta(hours=1) for name in hours} == hours


def test_the_nearest_weekday_is_understood():
    # The 15th is a Saturday.
    assert _ask_croniter("0 0 15W * *", date(2027, 5, 1)) == {14}


def test_every_dependency_has_a_lower_bound():
    assert {"croniter", "tzdata", "redis"} <= set(lower_bounds())
