"""A schedule's `workflow` in a config file."""

import pytest

from tickwheel.errors import InvalidInput
from tickwheel.internal.config_file import parse_config


def schedule_with(workflow):
    text = f"schedules:\n  - name: nightly\n    every_seconds: 60\n    workflow: {workflow}\n"
    [schedule] = parse_config(text.encode(), "jobs.yaml").schedules
    return schedule


@pytest.mark.parametrize("form", ["[%s]", "{jobs: [%s]}"])
def test_names_stay_text_and_options_get_their_types(form):
    jobs = (
        "{name: 2024, type: 404, key: 007, max_retries: 1, backoff: {kind: fixed, delay_seconds: 1.5}}, "
        "{name: no, depends_on: 2024}, {name: 1.10, depends_on: [2024, no], dependency_mode: ended}"
    )
    assert schedule_with(form % jobs).workflow["jobs"] == [
        {
            "name": "2024",
            "type": "404",
            "key": "007",
            "max_retries": 1,
            "backoff": {"kind": "fixed", "delay_seconds": 1.5},
        },
        {"name": "no", "depends_on": "2024"},
        {"name": "1.10", "depends_on": ["2024", "no"], "dependency_mode": "ended"},
    ]


@pytest.mark.parametrize("form", ["[%s]", "{jobs: [%s]}"])
def test_a_payload_is_read_as_a_payload_template_is(form):
    payload = '{name: 7, quoted: "7", at: 09:00, dry: true, none: null, day: "{{local_date}}", list: [1.5, 0755]}'
    first, second = schedule_with(form % f"{{name: a, payload: {payload}}}, {{name: b, payload: 3}}").workflow["jobs"]

    assert first["payload"] == {
        "name": 7,
        "quoted": "7",
        "at": "09:00",
        "dry": True,
        "none": None,
        "day": "{{local_date}}",
        "list": [1.5, "0755"],
    }
    assert second["payload"] == 3


def test_the_workflows_own_fields_are_read():
    workflow = schedule_with("{name: 2024, metadata: {rows: 3}, jobs: [{name: a}]}").workflow
    assert workflow == {"name": "2024", "metadata": {"rows": 3}, "jobs": [{"name": "a"}]}


@pytest.mark.parametrize(
    ("workflow", "advice"),
    [
        ("[{name: a, payload: {dry: yes}}]", "could be a flag or text"),
        ("[{name: a, payload: {day: {{local_date}}}}]", "needs quotes"),
        ("[{name: load}, {name: b, depends_on: laod}]", "did you mean 'load'"),
        ("[{name: a, depends_on: a}]", "cycle"),
        ("[{name: a, max_retrys: 1}]", "did you mean 'max_retries'"),
        ("[{name: a}]\n    max_retries: 1", "give it to the workflow's jobs"),
    ],
)
def test_a_bad_workflow_is_refused_with_its_line(workflow, advice):
    with pytest.raises(InvalidInput, match=rf"jobs\.yaml:[45]: schedule 'nightly': .*{advice}"):
        schedule_with(workflow)
