from pathlib import Path

import pytest
from click.testing import CliRunner

from tickwheel.errors import InvalidInput
from tickwheel.internal.config_file import CommandHandler, parse_config
from tickwheel_cli.commands.import_crontab import import_crontab

CRONTAB = """\
# Nightly work
MAILTO=ops@example.com
15 3 * * * /usr/local/bin/backup.sh --all >/dev/null 2>&1
SHELL=/bin/bash
GREETING = " hello "
CRON_TZ=Europe/Oslo
@weekly cd /srv/shop && nice -n 5 python3 manage.py clearsessions
@reboot /srv/shop/start
"""
SYSTEM_CRONTAB = "17 * * * * root run-parts /etc/cron.hourly\n0 4 * * * postgres vacuumdb --all\n"


def run(crontab: str | bytes, *options: str):
    arguments = ["-", "--timezone", "Asia/Tokyo", *options]
    return CliRunner().invoke(import_crontab, arguments, input=crontab, catch_exceptions=False)


def imported(crontab: str, *options: str):
    return parse_config(run(crontab, *options).stdout_bytes, "imported")


def test_entries_keep_crons_behaviour_and_the_variables_above_them():
    config = imported(CRONTAB)
    backup, sessions = config.schedules
    home = str(Path.home())
    assert config.handlers[backup.type] == CommandHandler(
        shell="/usr/local/bin/backup.sh --all >/dev/null 2>&1", cwd=home, stdin=""
    )
    assert config.handlers[sessions.type].shell_program == "/bin/bash"
    assert config.handlers[sessions.type].env == {"SHELL": "/bin/bash", "GREETING": " hello "}
    assert (backup.cron_expression, backup.timezone, sessions.timezone) == ("15 3 * * *", "Asia/Tokyo", "Europe/Oslo")
    assert (backup.max_retries, backup.max_lost_leases, backup.timeout_seconds, backup.misfire) == (0, 0, 0, "skip")


def test_what_is_lost_or_changed_is_said_on_stderr_and_in_comments():
    result = run(CRONTAB)
    for said in ("line 2: not carried over", "MAILTO=ops@example.com", "line 8: not carried over", "now skipped"):
        assert said in result.stderr
        assert any(said in line for line in result.stdout.splitlines() if line.startswith("#"))
    assert "  # Nightly work\n  - name: backup-" in result.stdout


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("0 25 * * * late", "hour 25 is out of range"),
        ("0 0 9 * * * quartz", "more than five time fields"),
        ("0 9 * * *", "expected five time fields and a command"),
        ("0 9 * * * -n quiet", "option -n"),
        ("CRON_TZ=Nowhere\n0 9 * * * lost", "unknown time zone"),
    ],
)
def test_bad_line_is_listed_and_the_rest_imported(lines, cause):
    result = run(f"@daily fine\n{lines}\n")
    assert cause in result.stderr
    assert len(parse_config(result.stdout_bytes, "imported").schedules) == 1


@pytest.mark.parametrize(
    ("typed", "shell", "stdin"),
    [
        (r"date +\%F \n", r"date +%F \n", ""),
        (r"mail joe%Hello,%%100\% done", "mail joe", "Hello,\n\n100% done\n"),
        (r"echo \\%input%", "echo \\\\", "input\n"),
        ("echo 'a: b' # {{x}}\t* é\u2028no", "echo 'a: b' # {{x}}\t* é\u2028no", ""),
        ("true", "true", ""),
    ],
)
def test_command_and_input_arrive_as_cron_would_give_them(typed, shell, stdin):
    [handler] = imported(f"* * * * * {typed}\n").handlers.values()
    assert (handler.shell, handler.stdin) == (shell, stdin)


@pytest.mark.parametrize(
    "command",
    [
        "job &",
        "job&",
        "nohup job >log 2>&1 & # it's slow, so don't wait",
        "job &# note",
        "first & second",
        "(job &)",
        "first && second & disown",
        "first & wait; second &",
        "first & wait-for-it db",
        "curl localhost/?a=1&b=2",
        "echo 'a' \\\\& ",
        "echo a#b &",
        "job &%input",
        "job &>/dev/null",
    ],
)
def test_a_command_in_the_background_is_imported_with_a_warning(command):
    result = run(f"@daily fine\n@daily {command}\n")
    [warning] = [line for line in result.stderr.splitlines() if "in the background" in line]
    assert warning.startswith("warning: line 2: ")
    assert len(parse_config(result.stdout_bytes, "imported").schedules) == 2


@pytest.mark.parametrize(
    "command",
    [
        "first && second >log 2>&1 <&-",
        "job >&2 |& tee log",
        r"echo a \&",
        """echo 'a &' "b \\" &" """,
        'echo "$(curl "localhost/?a&b")"',
        "echo $((6 & 3)) ${name:-a&b}",
        "job # this & that &",
        "mail joe%Tom & Ann &",
        "first & second & wait",
        "first & second; wait # for both",
        "true\nSHELL=/bin/bash\n@daily job &>/dev/null",
    ],
)
def test_other_ampersands_get_no_warning(command):
    result = run(f"@daily {command}\n")
    assert result.exit_code == 0 and "&" not in result.stderr


def test_a_day_that_some_months_lack_is_warned_of():
    assert "line 1: this skips a run in February" in run("0 9 30 * * bill\n").stderr


def test_comment_cannot_become_yaml():
    assert imported("# a\u2028owner: other\x85schedules: 1\x1b\n@daily job\n") == imported("@daily job\n")


def test_home_and_random_delay_are_carried():
    config = imported("HOME=/srv\nRANDOM_DELAY=5\n@daily job\n")
    [schedule] = config.schedules
    assert (config.handlers[schedule.type].cwd, schedule.jitter_seconds) == ("/srv", 300)


def test_names_are_readable_unique_and_outlast_other_lines():
    before = [schedule.name for schedule in imported(CRONTAB).schedules]
    after = [schedule.name for schedule in imported("@daily backup.sh\n@daily backup.sh\n" + CRONTAB).schedules]
    assert [name.rpartition("-")[0] for name in before] == ["backup", "manage-clearsessions"]
    assert after[2:] == before
    assert len(set(after)) == 4


def test_queue_pins_and_prefixes():
    config = imported(CRONTAB, "--queue", "web-1")
    assert config.owner == "web-1-crontab"
    for schedule in config.schedules:
        assert schedule.name.startswith("web-1-")
        assert schedule.queue_name == config.handlers[schedule.type].queue_name == "web-1"


def test_user_column_is_guessed_with_a_warning_and_only_ones_own_entries_are_taken(monkeypatch):
    monkeypatch.setenv("LOGNAME", "root")
    guessed = run(SYSTEM_CRONTAB)
    assert "read as a system crontab" in guessed.stderr
    assert "it runs as postgres, not root" in guessed.stderr
    assert "read as" not in run(SYSTEM_CRONTAB, "--system").stderr

    def commands(*options: str) -> list[str]:
        return [handler.shell for handler in imported(SYSTEM_CRONTAB, *options).handlers.values()]

    assert commands() == commands("--system") == ["run-parts /etc/cron.hourly"]
    assert commands("--run-as", "postgres") == ["vacuumdb --all"]
    assert commands("--user") == ["root run-parts /etc/cron.hourly", "postgres vacuumdb --all"]


@pytest.mark.parametrize(
    "saved",
    [
        CRONTAB.replace("\n", " \t\r\n").encode("utf-8-sig"),
        CRONTAB.encode("utf-16"),
        CRONTAB.replace("15 3 * * * ", "\t15\t3\t*  * *\t").rstrip().encode(),
    ],
    ids=["windows", "utf-16", "tabs"],
)
def test_the_editor_makes_no_difference(saved):
    assert run(saved).stdout == run(CRONTAB).stdout


def test_zone_defaults_to_the_hosts(tmp_path, monkeypatch):
    monkeypatch.setattr("tickwheel_cli.commands.import_crontab.get_localzone_name", lambda: "America/Lima")
    (tmp_path / "jobs").write_text("@daily job\n")
    result = CliRunner().invoke(import_crontab, [str(tmp_path / "jobs")], catch_exceptions=False)
    assert "timezone: America/Lima" in result.stdout
    assert "this host's zone" in result.stderr


def test_empty_crontab_is_an_empty_config_but_other_text_is_refused():
    assert imported("# nothing yet\n").schedules == []
    with pytest.raises(InvalidInput, match="not a crontab"):
        run("schedules:\n  - name: a\n")
