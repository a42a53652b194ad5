"""A step is recorded only if its work is whole, and a job never completes with a step's work undone."""

import asyncio
import functools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest

from tickwheel import Abort, App, Retry
from tickwheel.internal.handlers import steps
from tickwheel.testing import LocalJob


def job_of(function, **options):
    app = App()
    app.handler("job")(function)
    return LocalJob(app, "job", **options)


def copy_rows(job):
    return 98 if job.stopping else 1000


def copy_rows_in_a_bare_thread(job):
    with ThreadPoolExecutor() as pool:
        return pool.submit(copy_rows, job).result()


def copy_rows_in_an_inner_step(job):
    return job.step("inner", copy_rows, job)


@pytest.mark.parametrize("copy", [copy_rows, copy_rows_in_a_bare_thread, copy_rows_in_an_inner_step])
def test_a_step_that_saw_stopping_is_not_recorded_and_no_later_step_gets_its_result(copy):
    reports = []

    def handler(job):
        job.step("unaware", int)
        job.step("report", reports.append, job.step("copy", copy, job))

    job = job_of(handler)
    job.stopping = True
    with pytest.raises(Retry, match="'report' was not started, because 'copy' was cut short"):
        job.run()
    assert job.steps == {"unaware": 0}

    job.stopping = False
    job.run()
    assert reports == [1000]


def test_of_two_steps_that_run_together_only_the_one_that_saw_stopping_is_left_out():
    async def handler(job):
        has_seen = asyncio.Event()

        async def copy():
            await asyncio.to_thread(copy_rows, job)
            has_seen.set()

        await asyncio.gather(job.step("charge", has_seen.wait), job.step("copy", copy))

    job = job_of(handler)
    job.stopping = True
    job.run()

    assert job.steps == {"charge": True}


def test_a_step_is_recorded_if_only_the_handler_beside_it_saw_stopping():
    is_working, has_seen = threading.Event(), threading.Event()

    def handler(job):
        with ThreadPoolExecutor() as pool:
            pool.submit(job.step, "charge", lambda: is_working.set() or has_seen.wait())
            is_working.wait()
            assert job.stopping
            has_seen.set()

    job = job_of(handler)
    job.stopping = True
    job.run()

    assert job.steps == {"charge": True}


async def with_gather(*coroutines):
    await asyncio.gather(*coroutines)


async def with_a_task_group(*coroutines):
    async with asyncio.TaskGroup() as group:
        for each in coroutines:
            group.create_task(each)


@pytest.mark.parametrize("run_together", [with_gather, with_a_task_group])
def test_a_step_in_a_thread_is_recorded_though_its_neighbour_fails_first(run_together):
    is_working, has_failed = threading.Event(), threading.Event()

    async def fail():
        await asyncio.to_thread(is_working.wait)
        raise ConnectionError

    async def handler(job):
        try:
            await run_together(
                job.step("charge", asyncio.to_thread, lambda: is_working.set() or has_failed.wait()), fail()
            )
        finally:
            has_failed.set()

    job = job_of(handler)
    with pytest.raises((ConnectionError, ExceptionGroup)):
        job.run()

    assert job.steps == {"charge": True}


async def swallow_cancellation():
    asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()


async def time_out_within():
    with suppress(TimeoutError):
        async with asyncio.timeout(0):
            await asyncio.Event().wait()


async def handle_a_failed_task_group():
    async def fail():
        raise KeyError

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())
    except* KeyError:
        pass


@pytest.mark.parametrize(
    ("work", "is_recorded"),
    [(swallow_cancellation, False), (time_out_within, True), (handle_a_failed_task_group, True)],
)
def test_a_step_that_swallows_its_cancellation_is_not_recorded_but_one_that_handles_its_own_is(work, is_recorded):
    async def handler(job):
        await job.step("work", work)

    job = job_of(handler)
    job.run()

    assert ("work" in job.steps) == is_recorded


def in_a_list(job):
    return [job.step("charge", job.state.append, cents) for cents in (100, 200)]


def with_the_error_caught(job):
    for cents in (100, 200):
        with suppress(Exception):
            job.step("charge", job.state.append, cents)


def with_equal_arguments(job):
    return [job.step("charge", job.state.append, 100) for _ in range(2)]


async def in_turn(job):
    return [await job.step("charge", job.state.append, cents) for cents in (100, 200)]


@pytest.mark.parametrize("handler", [in_a_list, with_the_error_caught, with_equal_arguments, in_turn])
def test_two_steps_with_one_name_fail_every_attempt(handler):
    job = job_of(handler, state=(charges := []))

    for _ in range(2):
        with pytest.raises(Abort, match="two steps are named 'charge'"):
            job.run()

    assert charges == [100]


def test_a_step_that_failed_can_be_tried_again_in_the_same_attempt_with_the_steps_within_it():
    calls = []

    def pay(job):
        job.step("charge", calls.append, "charge")
        calls.append("mail")
        if calls.count("mail") == 1:
            raise ConnectionError

    def handler(job):
        with suppress(ConnectionError):
            job.step("pay", pay, job)
        job.step("pay", pay, job)

    job_of(handler).run()

    assert calls == ["charge", "mail", "mail"]


def test_steps_replay_when_a_decorator_or_a_loop_goes_through_them_again_after_a_failure():
    def charge_then_fail_once(job):
        job.step("charge", lambda: job.state.append("charge"))
        job.state.append("mail")
        if job.state.count("mail") == 1:
            raise ConnectionError

    @functools.wraps(charge_then_fail_once)
    def retrying(job):
        with suppress(ConnectionError):
            charge_then_fail_once(job)
        charge_then_fail_once(job)

    def looping(job):
        for text in ("not a number", "1"):
            with suppress(ValueError):
                job.step("charge", job.state.append, "charge")
                job.state.append("mail")
                job.step("mail", int, text)

    for handler in (retrying, looping):
        job_of(handler, state=(calls := [])).run()
        assert calls == ["charge", "mail", "mail"]


async def forgets_await(job):
    job.step("charge", int)


async def uses_the_coroutine(job):
    return job.step("charge", dict)["id"]


async def leaves_it_running(job):
    has_started = asyncio.Event()

    async def charge():
        has_started.set()
        await asyncio.Event().wait()

    job.state = asyncio.create_task(job.step("charge", charge))
    await has_started.wait()


@pytest.mark.parametrize(
    ("handler", "why"),
    [
        (forgets_await, "'charge' was never awaited"),
        (uses_the_coroutine, "'charge' was never awaited"),
        (leaves_it_running, "returned while the step 'charge' was running"),
        (lambda job: job.step("charge", int()), "'charge' needs a function"),  # noqa: UP018
    ],
)
def test_a_step_whose_work_was_not_done_fails_the_attempt(handler, why):
    with pytest.raises(Abort, match=why):
        job_of(handler).run()


def test_a_handlers_own_failure_is_not_hidden_by_the_steps_that_it_never_reached():
    async def handler(job):
        for step in [job.step("first", int, "many"), job.step("second", int)]:
            await step

    with pytest.raises(ValueError, match="many"):
        job_of(handler).run()


def test_a_decimal_is_recorded_as_its_exact_text():
    job = job_of(lambda job: [job.step("charge", Decimal, "9.90"), Decimal("1E+30")])

    assert (job.run(), job.steps) == (["9.90", "1E+30"], {"charge": "9.90"})


def test_a_step_whose_result_cannot_be_stored_is_not_run_again():
    charges = []
    job = job_of(lambda job: job.step("charge", lambda: charges.append(990) or {"a set"}))

    with pytest.raises(Abort, match="'charge' ran, but its result cannot be written as JSON"):
        job.run()
    with pytest.raises(Abort, match="'charge' ran in an earlier attempt, but its result cannot be written as JSON"):
        job.run()

    assert charges == [990]


@pytest.mark.timeout(60)
def test_an_exit_within_the_async_step_of_a_plain_handler_reaches_the_caller():
    async def leave():
        sys.exit(3)

    with pytest.raises(SystemExit):
        job_of(lambda job: job.step("leave", lambda: asyncio.wait_for(leave(), 30))).run()


def test_a_plain_function_that_blocks_the_event_loop_for_long_is_warned_of(monkeypatch, caplog):
    now = [time.monotonic()]
    monkeypatch.setattr(steps, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def take(seconds):
        now[0] += seconds

    async def handler(job):
        await job.step("quick", take, 0.1)
        await job.step("in a thread", asyncio.to_thread, take, 3)
        await job.step("slow", take, 3)

    job_of(handler).run()

    [warning] = caplog.messages
    assert warning.startswith("the step 'slow' blocked the event loop, and so other jobs, for 3.0 s")
