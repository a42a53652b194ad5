"""`LocalJob`, and through it the calling of handlers, lifespans and arounds that executors share."""

import asyncio
import contextvars
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, date, datetime
from itertools import product

import pytest
from pydantic import BaseModel

from tickwheel import Abort, App, InvalidInput, Job, Retry
from tickwheel.testing import LocalJob

KINDS = ("plain", "async")
wrapped_job = contextvars.ContextVar("wrapped_job")


class Order(BaseModel):
    day: date


def app_with(function):
    app = App()
    app.handler("job")(function)
    return app


def hooked_app(calls, lifespan_kind, around_kind, handler_kind):
    def plain_lifespan():
        calls.append("open")
        yield "pool"
        calls.append("close")

    async def async_lifespan(app):
        calls.append("open")
        yield "pool"
        calls.append("close")

    def plain_around(job):
        token = wrapped_job.set(job.id)
        try:
            yield
        except ValueError:
            calls.append("roll back")
            raise
        else:
            calls.append("commit")
        finally:
            wrapped_job.reset(token)

    async def async_around(job):
        with contextmanager(plain_around)(job):
            yield

    def plain_handler(job):
        calls.append((job.state, wrapped_job.get() == job.id))
        if job.attempt == 1:
            raise ValueError("not yet")

    async def async_handler(job):
        plain_handler(job)

    app = app_with(plain_handler if handler_kind == "plain" else async_handler)
    app.lifespan(plain_lifespan if lifespan_kind == "plain" else async_lifespan)
    app.around(plain_around if around_kind == "plain" else async_around)
    return app


@pytest.mark.parametrize(("lifespan", "around", "handler", "caller"), list(product(KINDS, repeat=4)))
def test_lifespan_and_around_wrap_a_handler_in_every_combination(lifespan, around, handler, caller):
    calls = []
    job = LocalJob(hooked_app(calls, lifespan, around, handler), "job")
    run = job.run if caller == "plain" else lambda: asyncio.run(job.run_async())

    with pytest.raises(ValueError, match="not yet"):
        run()
    run()

    assert calls == ["open", ("pool", True), "roll back", "close", "open", ("pool", True), "commit", "close"]


@pytest.mark.parametrize("handler", KINDS)
def test_a_given_state_stands_in_for_the_lifespan(handler):
    calls = []

    LocalJob(hooked_app(calls, "async", "plain", handler), "job", state="fake", attempt=2).run()

    assert calls == [("fake", True), "commit"]


def test_the_failure_of_an_async_lifespan_reaches_the_caller_of_a_plain_handler():
    app = app_with(lambda job: None)

    @app.lifespan
    async def connect():
        raise ConnectionError("no database")
        yield

    with pytest.raises(ConnectionError, match="no database"):
        LocalJob(app, "job").run()


def test_a_plain_handler_runs_in_the_tests_thread_with_the_fields_given():
    def describe(job):
        return [threading.get_ident(), job.attempt, job.scheduled_at, job.key, job.tenant, job.idempotency_key]

    due = datetime(2027, 1, 4, tzinfo=UTC)
    job = LocalJob(app_with(describe), "job", attempt=3, scheduled_at=due, key="k", tenant="shop")

    assert job.run() == [threading.get_ident(), 3, due.isoformat(), "k", "shop", job.id]


def test_the_payload_goes_through_json_and_validation():
    def weekday(job: Job[Order]):
        return job.payload.day.isoweekday()

    assert LocalJob(app_with(lambda job: repr(job.payload)), "job", (date(2027, 1, 4),)).run() == "['2027-01-04']"
    assert LocalJob(app_with(weekday), "job", {"day": "2027-01-04"}).run() == 1
    with pytest.raises(Abort, match="invalid payload: day"):
        LocalJob(app_with(weekday), "job", {"day": "soon"}).run()
    with pytest.raises(InvalidInput, match="the payload cannot be written as JSON"):
        LocalJob(app_with(weekday), "job", {1, 2})


def test_a_result_that_is_not_json_is_an_abort():
    with pytest.raises(Abort, match="the handler finished, but the result cannot be written as JSON"):
        LocalJob(app_with(lambda job: {1}), "job").run()


@pytest.mark.parametrize("kind", KINDS)
async def test_steps_are_kept_from_one_attempt_to_the_next(kind):
    charges = []

    def charge():
        charges.append(990)
        return ("receipt", len(charges))

    def finish(job, receipt):
        if job.attempt == 1:
            raise Retry(after=60)
        return receipt

    async def pay(job):
        return finish(job, await job.step("charge", charge))

    app = app_with(pay if kind == "async" else lambda job: finish(job, job.step("charge", charge)))
    job = LocalJob(app, "job")

    with pytest.raises(Retry):
        await job.run_async()
    assert job.steps == {"charge": ["receipt", 1]}
    assert await job.run_async() == ["receipt", 1]
    assert await LocalJob(app, "job", attempt=2, steps={"charge": "earlier"}).run_async() == "earlier"
    assert charges == [990]


def test_stopping_can_be_turned_on():
    job = LocalJob(app_with(lambda job: job.stopping), "job")
    assert job.run() is False

    job.stopping = True

    assert job.run() is True


async def test_misuse_says_what_to_do():
    async def handler(job):
        pass

    with pytest.raises(InvalidInput, match="no handler for 'jbo'; it has 'job'"):
        LocalJob(app_with(handler), "jbo")
    with pytest.raises(InvalidInput, match="run_async"):
        LocalJob(app_with(handler), "job").run()


def test_the_package_imports_neither_pytest_nor_the_services():
    listing = "import sys, tickwheel.testing; print(*{name.partition('.')[0] for name in sys.modules})"
    imported = subprocess.check_output([sys.executable, "-c", listing], text=True).split()

    assert [name for name in imported if name.startswith(("pytest", "tickwheel"))] == ["tickwheel"]
