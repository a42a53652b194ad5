"""What the commands say with no cluster behind them."""

import pytest

from tickwheel_cli.local import free_port
from tickwheel_cli.options import duration


@pytest.fixture
def offline(cli_for):
    return cli_for(f"http://127.0.0.1:{free_port()}", "hush")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["shedules"], "Did you mean 'schedules'?"),
        (["jobs", "cancle", "id"], "Did you mean 'cancel'?"),
        (["jobs", "--status", "pending,failed"], "did you mean deadletter?"),
        (["submit", "report", "{day: 1}"], "not valid JSON"),
        (["submit", "report", "--in", "soon"], "like 30s"),
        (["submit", "report", "--at", "2027-01-04T09:00"], "no UTC offset"),
        (["submit", "report", "--at", "2027-01-04T09:00Z", "--in", "1m"], "not both"),
        (["schedules", "create", "daily"], "--cron or --every"),
        (["schedules", "edit", "daily"], "at least one"),
        (["schedules", "edit", "daily", "--unset", "colour"], "'colour' is not one of"),
        (["dlq", "retry"], "--all"),
        (["signal", "paid"], "JOB_ID NAME"),
        (["signal", "--key", "invoice:17", "paid", "{cents: 1}"], "not valid JSON"),
        (["dlq", "purge", "--all"], "--yes"),
    ],
)
def test_misuse_exits_2_and_says_what_to_type(offline, arguments, advice):
    assert advice in offline(*arguments, exits=2)


def test_prune_needs_an_owner(offline):
    assert "owner:" in offline("apply", "-", "--prune", stdin="schedules: []", exits=2)


def test_status_exits_1_when_the_planner_is_away(offline):
    output = offline("status", exits=1)
    assert "no reply from Tickwheel at http://127.0.0.1" in output
    assert "hush" not in output


def test_with_no_cluster_to_be_found_a_command_says_how_to_get_one(cli_for):
    assert "tickwheel up" in cli_for(None, None)("jobs", exits=1)


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("500ms", 0.5), ("10m", 600), ("1h30m", 5400), ("0s", 0)])
def test_durations(text, seconds):
    assert duration(text) == seconds
