"""Django's Tasks API, from a producer in the test's process to a real executor."""

import uuid
from datetime import datetime, timedelta

import pytest
from django.test import override_settings
from django.utils import timezone

from tests.django_app.shop.settings import TASKS
from tests.harness import PATIENCE, wait_for
from tickwheel import InvalidInput, JobFailed, TooLarge

PATH = "tests.django_app.shop.tasks"


@pytest.fixture
def api(tasks):
    from tickwheel.django import tasks_api

    return tasks_api


def signals_of(shop, result):
    return [(note.status, note.errors) for note in shop.ledger("signal") if note.id == result.id]


@pytest.mark.parametrize(("name", "queue_name", "priority"), [("echo", "default", 0), ("echo_async", "mail", 5)])
def test_a_task_runs_as_a_job_named_for_it(shop, tasks, finished, name, queue_name, priority):
    task = getattr(tasks, name)

    result = task.enqueue(1, (2, b"three"), four={"five": None})

    assert (result.status, result.attempts, result.started_at, result.task) == ("READY", 0, None, task)
    enqueued_at = result.enqueued_at
    assert finished(result).return_value == [[1, [2, "three"]], {"four": {"five": None}}]
    assert enqueued_at == result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
    assert result == task.get_result(result.id) and result.errors == []
    job = shop.client.get(result.id)
    assert (job.type, job.queue_name, job.priority, job.tags) == (f"{PATH}.{name}", queue_name, priority, ["shop"])
    assert result.worker_ids == [job.assigned_worker_id]
    assert signals_of(shop, result) == [("RUNNING", []), ("SUCCESSFUL", [])]


async def test_the_async_methods(shop, tasks, api):
    result = await tasks.echo.aenqueue(7)
    shop.wait(result.id)

    await result.arefresh()

    assert result.return_value == [[7], {}] and result == await tasks.echo.aget_result(result.id)
    with pytest.raises(api.TaskResultDoesNotExist):
        await tasks.echo.aget_result(str(uuid.uuid4()))


def test_higher_priorities_start_first(shop, tasks, finished):
    # The executor's one thread is held, so that all four are waiting when it comes free.
    holder = shop.client.submit("hold_thread", queue_name="ranked")
    wait_for(lambda: shop.client.get(holder).status == "processing")
    results = [tasks.echo.using(queue_name="ranked", priority=each).enqueue() for each in (-100, 100.0, -1, 30)]
    wait_for(lambda: shop.client.queue_stats("ranked").pending_jobs == 4)
    shop.client.cancel(holder, force=True)

    started = sorted(map(finished, results), key=lambda result: result.started_at)

    assert [result.task.priority for result in started] == [100, 30, -1, -100]


@pytest.mark.parametrize("use_tz", [True, False])
def test_run_after_is_the_jobs_time(shop, tasks, finished, use_tz):
    with override_settings(USE_TZ=use_tz, TIME_ZONE="Asia/Tokyo"):
        tomorrow = timezone.now().replace(microsecond=0) + timedelta(days=1)
        result = tasks.echo.using(run_after=tomorrow).enqueue()

        job = shop.client.get(result.id)
        assert (job.status, job.scheduled_at.timestamp()) == ("scheduled", tomorrow.timestamp())
        assert result == tasks.echo.get_result(result.id)
        shop.client.reschedule(result.id, delay=0)
        assert timedelta(0) <= timezone.now() - finished(result).enqueued_at < timedelta(seconds=2 * PATIENCE)


@pytest.mark.parametrize(
    ("how", "error_class", "words"),
    [
        ("declined", f"{PATH}.Gateway.Declined", "no funds"),
        ("exit", "builtins.SystemExit", "enough"),
        ("object", "builtins.TypeError", "Unsupported type"),
        ("nan", "tickwheel.errors.InvalidInput", "the return value holds NaN"),
        ("huge", "tickwheel.errors.TooLarge", "TICKWHEEL_MAX_PAYLOAD_BYTES"),
    ],
)
def test_a_failure_is_not_retried_and_keeps_its_class_and_traceback(shop, tasks, finished, how, error_class, words):
    result = finished(tasks.fail.enqueue(how))

    [error] = result.errors
    assert (result.status, result.attempts, error.exception_class_path) == ("FAILED", 1, error_class)
    assert error.traceback.startswith("Traceback") and words in error.traceback
    assert signals_of(shop, result) == [("RUNNING", []), ("FAILED", [error_class])]
    assert shop.client.get(result.id).status == "deadletter"


def test_a_failure_that_raised_nothing_says_why(shop, tasks, finished):
    cancelled = tasks.echo.using(run_after=timezone.now() + timedelta(days=1)).enqueue()
    shop.client.cancel(cancelled.id)
    late = tasks.outstay.enqueue()

    for result, words in ((cancelled, "ended as cancelled"), (late, "timed out"), (tasks.crash.enqueue(), "status 9")):
        [error] = finished(result).errors
        assert (result.status, error.exception_class) == ("FAILED", JobFailed)
        assert words in error.traceback.splitlines()[-1]
    assert signals_of(shop, late)[-1][0] == "FAILED"


@pytest.mark.parametrize("name", ["flaky", "flaky_async", "flaky_process"])
def test_a_retry_sees_in_its_context_what_the_producer_sees(shop, tasks, finished, name):
    result = finished(getattr(tasks, name).using(priority=9).enqueue())

    seen, declined = result.return_value, [f"{PATH}.Gateway.Declined"]
    assert (seen["id"], seen["status"], seen["priority"], result.attempts) == (result.id, "RUNNING", 9, 2)
    assert seen["errors"] == [[declined[0], result.errors[0].traceback]]
    assert seen["worker_ids"] == result.worker_ids
    assert [*map(datetime.fromisoformat, seen["times"])] == [
        result.enqueued_at,
        result.started_at,
        result.last_attempted_at,
    ]
    assert (f"-{seen['pid']}-" in result.worker_ids[0]) == (name != "flaky_process")
    assert signals_of(shop, result) == [
        ("RUNNING", []),
        *((status, declined) for status in ("FAILED", "RUNNING", "SUCCESSFUL")),
    ]


def test_a_task_can_report_and_wait_through_its_job_without_failing(shop, tasks, finished):
    result = tasks.wait_for_approval.enqueue()
    wait_for(lambda: "approval" in (shop.client.get(result.id).reason or ""))
    result.refresh()
    assert (result.status, shop.client.get(result.id).progress.message) == ("READY", "asking")

    shop.client.signal(result.id, "approval", "yes")

    assert (finished(result).return_value, result.errors) == ("yes", [])
    assert [status for status, _ in signals_of(shop, result)] == ["RUNNING"] * 3 + ["SUCCESSFUL"]
    assert "asked" in [line.message for line in shop.client.job_logs(result.id)]


def test_signals(shop, tasks, api, finished):
    enqueued = []

    def receive(sender, task_result, **_):
        enqueued.append((sender.__name__, task_result))

    api.signals.task_enqueued.connect(receive)
    result = tasks.echo.enqueue(upset_receiver=True)
    api.signals.task_enqueued.disconnect(receive)

    assert enqueued == [("TickwheelBackend", result)]
    assert finished(result).status == "SUCCESSFUL"
    assert {note.sender for note in shop.ledger("signal")} == {"TickwheelBackend"}


def test_tasks_of_other_modules_and_backends_are_found(shop, tasks, finished):
    from tests.django_app.shop.urls import beside_the_views

    assert finished(beside_the_views.enqueue()).return_value == "found"
    result = finished(tasks.of_another_backend.using(backend="patient").enqueue())
    assert (result.return_value, result.backend, shop.client.get(result.id).max_retries) == ("ran", "patient", 7)


@pytest.mark.parametrize("type", [f"{PATH}.not_a_task", f"{PATH}.echo.func", "os.getpid", "this.s"])
def test_a_job_can_name_nothing_but_a_task(shop, tasks, api, type):
    job_id = shop.client.submit(type, {"args": []})

    wait_for(lambda: "parked" in (shop.client.get(job_id).reason or ""))

    with pytest.raises(api.TaskResultDoesNotExist, match="no task of this project"):
        tasks.echo.get_result(job_id)
    assert shop.ledger("trespass") == []


def test_another_producer_can_submit_a_task_by_its_path(shop, tasks, finished):
    def submit(payload):
        return finished(tasks.echo.get_result(shop.client.submit(f"{PATH}.echo", payload)))

    assert submit(None).return_value == [[], {}]
    assert submit({"kwargs": {"a": 1}, "backend": "dummy"}).return_value == [[], {"a": 1}]
    assert "invalid payload: task: unknown field" in submit({"task": "os.getpid"}).errors[0].traceback


@pytest.mark.parametrize("result_id", ["123", 123, "", "stats", "../queues", None, str(uuid.UUID(int=7))])
def test_an_unknown_id_has_no_result(shop, tasks, api, result_id):
    with pytest.raises(api.TaskResultDoesNotExist):
        tasks.echo.get_result(result_id)


def test_a_result_can_be_read_after_its_queue_has_left_the_settings(shop, tasks):
    result = tasks.echo.using(queue_name="mail").enqueue()

    with override_settings(TASKS={"default": TASKS["default"] | {"QUEUES": ["default"]}}):
        assert tasks.echo.get_result(result.id).task.queue_name == "mail"


@pytest.mark.parametrize(
    ("argument", "error"),
    [(object(), TypeError), (float("nan"), InvalidInput), ({1: 2}, InvalidInput), ("x" * 300_000, TooLarge)],
    ids=["object", "nan", "key", "huge"],
)
def test_an_argument_that_would_not_arrive_whole_is_refused(shop, tasks, argument, error):
    with pytest.raises(error):
        tasks.echo.enqueue(argument)


def test_the_options_name_the_planner(running_shop, tasks, finished):
    options = {"url": running_shop.url, "api_key": running_shop.api_key}

    with override_settings(TASKS={"default": TASKS["default"] | {"OPTIONS": options}}):
        assert finished(tasks.echo.enqueue()).status == "SUCCESSFUL"
