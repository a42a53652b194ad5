import json

import pytest
from click.testing import CliRunner

from tickwheel.errors import InvalidInput
from tickwheel_cli.commands.next_times import next_times

AFTER = ["--after", "2027-03-13T00:00:00Z", "--count", "2"]


def run(*arguments: str):
    return CliRunner().invoke(next_times, arguments, catch_exceptions=False)


def test_table_has_words_both_times_and_notes():
    lines = run("30 2 * * *", "--timezone", "america/denver", *AFTER).stdout.splitlines()
    assert lines[0] == "At 02:30, every day (America/Denver)"
    assert lines[3].split() == ["2027-03-13T02:30:00-07:00", "2027-03-13T09:30:00Z"]
    assert lines[4].startswith("2027-03-14T03:00:00-06:00  2027-03-14T09:00:00Z  daylight saving")


def test_json_is_the_preview_and_warnings_stay_off_stdout():
    result = run("@every 90s", "--timezone", "EST", "--json", *AFTER)
    assert json.loads(result.stdout)["next"] == ["2027-03-13T00:01:30Z", "2027-03-13T00:03:00Z"]
    assert result.stderr.startswith("warning: EST")


def test_unquoted_expression_works_when_the_shell_left_it_alone():
    assert run("0", "9", "*", "*", "MON", *AFTER).stdout == run("0 9 * * MON", *AFTER).stdout


def test_star_that_became_a_file_name_is_noticed_even_if_it_would_parse(tmp_path, monkeypatch):
    (tmp_path / "1").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match="put the expression in quotes"):
        run("0", "9", "1", "1", "1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["61 * * * *"], "^minute 61 is out of range"), (["@daily", "--after", "2027-01-04T09:00"], "no UTC offset")],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        run(*arguments)


def test_short_months_are_warned_of_until_they_are_dealt_with():
    assert "February, April, June, September and November" in run("0 9 31 * *", *AFTER).stderr
    result = run("0 9 31 * *", "--on-short-month", "last", *AFTER)
    assert result.stdout.splitlines()[4].endswith("2027-04-30T09:00:00Z  April 2027 has no day 31")
    assert result.stderr == ""
