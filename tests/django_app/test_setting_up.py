"""The system checks, the loading of a project, and tasks under `LocalJob`."""

import os
import subprocess
import sys

import pytest
from django.core import checks
from django.test import override_settings

from tests.harness.cluster import ROOT
from tickwheel import SetupError
from tickwheel.django import DjangoApp
from tickwheel.testing import LocalJob

PATH = "tests.django_app.shop.tasks"


def backend_with(**params):
    return override_settings(TASKS={"default": {"BACKEND": "tickwheel.django.TickwheelBackend", **params}})


def complaints():
    return [(each.id, each.msg) for each in checks.run_checks() if each.id.startswith("tickwheel.")]


def test_sound_settings_pass_the_checks(tasks):
    assert complaints() == []


@pytest.mark.parametrize(
    ("params", "id", "words"),
    [
        ({"QUEUES": ["a\tb"]}, "E001", "control characters"),
        ({"OPTIONS": {"retry_secs": 1}}, "E002", "did you mean 'retry_seconds'"),
        ({"OPTIONS": {"timeout": 0}}, "E002", "timeout"),
        ({"OPTIONS": {"job_fields": {"max_retry": 1}}}, "E002", "did you mean 'max_retries'"),
        ({"OPTIONS": {"job_fields": {"idempotency_key": "a"}}}, "E002", "idempotency_key cannot be given"),
        ({"OPTIONS": {"job_fields_by_task": {f"{PATH}.echo": {"max_retries": -1}}}}, "E002", "echo: max_retries"),
        ({"OPTIONS": {"job_fields": {"overlap": "skip"}}}, "E002", "job_fields: overlap: has no effect without a key"),
        ({"OPTIONS": {"job_fields_by_task": {f"{PATH}.echo": {"key_rate": 1}}}}, "E002", "echo: key_rate: has no"),
        ({"OPTIONS": {"job_fields_by_task": {f"{PATH}.not_a_task": {}}}}, "W001", "not_a_task"),
    ],
)
def test_a_mistaken_setting_is_named_and_an_error_stops_an_executor(tasks, params, id, words):
    with backend_with(**params):
        [(found_id, message)] = complaints()
        assert found_id == f"tickwheel.{id}" and words in message
        if id.startswith("E"):
            with pytest.raises(SetupError, match=words):
                LocalJob(DjangoApp(), f"{PATH}.echo")


def test_a_projects_own_app_has_the_tasks_beside_its_handlers(tasks):
    app = DjangoApp(name="shop")
    app.handler("own")(lambda job: "mine")

    assert LocalJob(app, "own").run() == "mine"
    assert LocalJob(app, f"{PATH}.echo_async", {"args": [1]}).run() == [[1], {}]
    job = LocalJob(app, f"{PATH}.flaky")
    with pytest.raises(tasks.Gateway.Declined):
        job.run()
    assert job.run()["id"] == job.id


@pytest.mark.parametrize(
    ("settings", "words"),
    [("", "set DJANGO_SETTINGS_MODULE"), ("no_such_settings", "No module named 'no_such_settings'")],
)
def test_an_executor_says_what_is_wrong_with_the_project(settings, words):
    command = [sys.executable, "-m", "tickwheel_cli", "executor", "--app", "tickwheel.django:app"]
    env = os.environ | {"DJANGO_SETTINGS_MODULE": settings, "TICKWHEEL_KAFKA_BOOTSTRAP": "127.0.0.1:1"}

    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    assert done.returncode == 1 and words in done.stderr
