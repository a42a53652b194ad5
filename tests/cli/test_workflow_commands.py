"""`workflows`, `signal`, and what the other commands say of workflows."""

import json

import click
import pytest

from tests.harness import wait_for
from tickwheel_cli.commands.backup import describe_counts


def squeezed(text):
    return " ".join(text.split())


def test_a_yaml_workflow_is_submitted_awaited_listed_and_shown(cli, name, tmp_path):
    file = tmp_path / f"{name}.yaml"
    file.write_text(
        "idempotency_key: 2024\n"
        "jobs:\n"
        "  - {name: 2024, type: echo, payload: {at: 09:00, rows: 3}}\n"
        "  - {name: last, type: noop, depends_on: [2024], dependency_mode: any}\n"
    )
    id, ending = cli.run("workflows", "submit", str(file), "--wait").stdout.splitlines()

    assert ending == "completed: 2 of 2 jobs completed"
    assert cli.json("workflows", "submit", str(file)) == {"id": id}
    assert f"{id} {name} completed" in squeezed(cli("workflows", "--status", "completed"))
    assert id not in cli("workflows", "--status", "failed")
    assert "noop completed 2024 (any)" in squeezed(cli("workflows", "show", id))
    first, _ = cli.json("workflows", "show", id)["jobs"]
    assert first["result"] == {"at": "09:00", "rows": 3}
    assert f"workflow_id {id} name 2024" in squeezed(cli("jobs", "get", first["id"]))
    assert "already ended" in cli("workflows", "cancel", id, exits=1)


def test_a_failed_workflow_names_its_failure_and_is_retried(cli, name):
    flaky = {"name": "flaky", "type": "fail", "payload": {"times": 1}, "max_retries": 0}
    after = [{"name": f"after-{n}", "type": "noop", "depends_on": "flaky"} for n in range(50)]
    workflow = json.dumps({"name": name, "jobs": [*after, flaky]})
    id, ending, failure = cli.run("workflows", "submit", "-", "--wait", stdin=workflow, exits=1).stdout.splitlines()

    assert ending == "failed: 0 of 51 jobs completed, 1 failed, 50 skipped"
    assert failure.startswith("    flaky: ") and "went wrong" in failure
    shown = cli.run("workflows", "show", id)
    assert "deadletter" in shown.stdout and "after-49" not in shown.stdout and "--all" in shown.stderr
    assert "after-49" in cli("workflows", "show", id, "--all")

    assert "will run again" in cli("workflows", "retry", id)
    wait_for(lambda: cli.json("workflows", "show", id)["status"] == "completed")


def test_a_workflow_is_cancelled(cli, name):
    workflow = {"name": name, "jobs": [{"name": "later", "type": "noop", "scheduled_at": "2090-01-04T09:00:00Z"}]}
    id = cli.json("workflows", "submit", "-", stdin=json.dumps(workflow))["id"]

    assert id in cli("workflows", "cancel", id)
    wait_for(lambda: cli.json("workflows", "show", id)["status"] == "cancelled")


@pytest.mark.parametrize(
    ("file", "text", "advice"),
    [
        ("flow.json", "jobs: []", "ends in .yaml"),
        ("flow.json", "3", "not a workflow"),
        ("flow.yaml", "", "not a workflow"),
        ("flow.yaml", "- name: a\n  payload: yes", "flow.yaml:2: yes could be a flag"),
        ("flow.yaml", "- {name: a", "flow.yaml:1: not valid YAML"),
        ("flow.yaml", "- {name: a, depends_on: a}", "cycle"),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(cli, tmp_path, file, text, advice):
    (tmp_path / file).write_text(text)
    assert advice in cli("workflows", "submit", str(tmp_path / file), exits=1)


def test_a_job_waits_for_its_parent(cli, cluster):
    parent = cli.json("submit", "noop", "--in", "1h")["id"]
    child = cli.json("submit", "noop", "--parent", parent)["id"]
    assert "waiting for its dependencies" in cli("jobs", "get", child)

    cli("jobs", "reschedule", parent, "--in", "0")
    assert cluster.wait(child)["parent_job_id"] == parent


def test_signals_are_sent_by_id_and_by_key_and_shown(cli, name):
    id = cli.json("submit", "noop", "--in", "1h", "--key", name)["id"]
    assert cli("jobs", "steps", id) == "It has no steps yet.\n"

    assert cli("signal", id, "paid", '{"cents": 900}') == f"Sent paid to {id}.\n"
    assert "the first one counts" in cli("signal", id, "paid", "1")
    assert cli("signal", "--key", name, "shipped") == "Sent shipped to 1 job.\n"

    assert 'paid signal sent - - {"cents": 900}' in squeezed(cli("jobs", "get", id))
    results = {step["name"]: step["result"] for step in cli.json("jobs", "steps", id)}
    assert results == {"paid": {"cents": 900}, "shipped": True}
    cli("jobs", "cancel", id)
    assert "no unfinished job" in cli("signal", "--key", name, "late", exits=1)
    assert "already ended" in cli("signal", id, "late", exits=1)


def test_a_schedules_workflow_is_applied_shown_and_edited(cli, name, tmp_path):
    def apply(*jobs):
        config = f"schedules:\n- name: {name}\n  cron_expression: 0 0 1 1 *\n  workflow: [{', '.join(jobs)}]"
        return [line.strip() for line in click.unstyle(cli.run("apply", "-", stdin=config).stdout).splitlines()]

    a, b = "{name: a, type: noop}", "{name: b, type: noop}"
    assert '+ a: {"type": "noop"}' in apply(a, b, "{name: c, type: noop}")
    assert apply(a, "{name: b, type: echo}") == [
        f"~ {name}",
        "workflow:",
        '~ b: {"type": "noop"} -> {"type": "echo"}',
        "- c",
        "1 updated, 0 unchanged.",
    ]
    assert apply(a, "{name: b, type: echo}") == ["Nothing to change; 1 unchanged."]

    (tmp_path / "flow.yaml").write_text(f"[{b}]")
    cli("schedules", "edit", name, "--workflow", str(tmp_path / "flow.yaml"))
    assert cli("schedules", "get", name).endswith('these jobs:\n    b: {"type": "noop"}\n')
    cli("schedules", "delete", name)


def test_a_backup_counts_workflows_only_when_there_are_any():
    assert "2 workflows" in describe_counts({"workflow": 2})
    assert "workflow" not in describe_counts({"workflow": 0})
