"""`schedules` and `apply`."""

from datetime import UTC, datetime, timedelta

import click
import pytest

from tests.harness import wait_for


def test_a_schedule_from_creation_to_deletion(cli, cluster, name):
    options = ["--cron", "0 9 1 1 *", "--timezone", "Asia/Tokyo", "--type", "echo", "--payload", '"{{schedule}}"']
    assert "-01-01T00:00:00Z" in cli("schedules", "create", name, *options, "--sla", "10m")
    assert cli("schedules", "history", name) == "It has not been due yet.\n"

    id = cli.json("schedules", "trigger", name)["job_id"]
    assert cluster.wait(id)["result"] == name
    assert id in cli("schedules", "history", name)

    edited = cli.json("schedules", "edit", name, "--every", "1d", "--unset", "sla")
    assert (edited["every_seconds"], edited["sla_seconds"], edited["type"]) == (86_400, None, "echo")
    cli("schedules", "pause", name)
    assert name in cli("schedules", "--paused")
    assert "next runs at" in cli("schedules", "resume", name)
    assert "@every" in cli("schedules", "get", name)
    cli("schedules", "delete", name)
    assert name in cli("schedules", "get", name, exits=1)


def test_backfill_and_a_trigger_that_is_skipped(cli, cluster, name):
    cli("schedules", "create", name, "--cron", "0 0 * * *", "--type", "hold", "--payload", f'"{name}"')
    cluster.wait(cli.json("schedules", "trigger", name)["job_id"], "processing")
    assert "skipped" in cli("schedules", "trigger", name, exits=1)
    (cluster.directory / name).touch()

    start, end = ((datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT12:00Z") for days in (3, 1))
    made = cli.run("schedules", "backfill", name, "--from", start, "--to", end, "--force")
    assert made.stdout == "Made 2 jobs.\n"
    assert f"are from before '{name}' existed" in made.stderr
    cli("schedules", "delete", name)


def test_apply_shows_a_diff_and_changes_only_what_it_is_told_to(cli, name, tmp_path):
    file = tmp_path / "schedules.yaml"

    def apply(*options, exits=0, **crons):
        entries = [
            f'  - {{name: {name}-{each}, type: noop, cron_expression: "{cron}"}}' for each, cron in crons.items()
        ]
        file.write_text("\n".join([f"owner: {name}", "schedules:", *entries]))
        return click.unstyle(cli("apply", str(file), *options, exits=exits)).replace(f"{name}-", "").splitlines()

    assert apply(a="0 0 1 1 *", b="0 0 2 1 *")[-1] == "2 created, 0 unchanged."
    assert apply("--prune", "--dry-run", a="0 9 1 1 *", c="0 0 3 1 *") == [
        "~ a",
        '    cron_expression: "0 0 1 1 *" -> "0 9 1 1 *"',
        "+ c",
        '    cron_expression: "0 0 3 1 *"',
        '    type: "noop"',
        "- b",
        "1 to update, 1 to create, 1 to delete, 0 unchanged. This was a dry run: nothing was changed.",
    ]
    assert "schedules.yaml:4" in apply("--prune", a="0 9 1 1 *", c="61 * * * *", exits=1)[0]
    assert apply(a="0 0 1 1 *", b="0 0 2 1 *") == ["Nothing to change; 2 unchanged."]
    assert apply("--prune", a="0 0 1 1 *") == ["- b", "1 deleted, 1 unchanged."]


@pytest.mark.parametrize("change", [["pause"], ["edit", "--cron", "0 0 1 1 *", "--payload", "1"]])
def test_a_change_names_the_runs_that_it_drops(cli, name, change):
    cli("schedules", "create", name, "--every", "1s", "--queue", "unserved", "--overlap", "ordered")
    wait_for(lambda: cli.json("schedules", "history", name))

    assert f"'{name}' will not run for 20" in cli("schedules", *change, name)
    cli("schedules", "delete", name)


def test_a_monthly_schedule_of_a_file_and_changes_to_it_by_hand(cli, name):
    file = (
        f'owner: {name}\nschedules: [{{name: {name}, type: noop, cron_expression: "0 9 30 2 *", on_short_month: last}}]'
    )
    assert "warning" not in cli("apply", "-", stdin=file)
    assert cli.json("schedules", "get", name)["next_run_at"][5:10] in ("02-28", "02-29")

    edited = cli.run("schedules", "edit", name, "--cron", "0 9 30 * *", "--on-short-month", "skip").stderr
    assert "undoes this edit" in edited and "skips a run in February" in edited
    assert "creates it again beside" in cli.run("schedules", "rename", name, f"{name}-2").stderr
    assert cli.run("schedules", "delete", f"{name}-2").stderr.startswith(f"warning: '{name}-2' is declared by '{name}'")
