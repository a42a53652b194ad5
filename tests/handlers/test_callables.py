"""Any callable behaves as the function that it wraps."""

from __future__ import annotations

import asyncio
import functools
import threading

import pytest
from pydantic import BaseModel

from tickwheel import App, Job
from tickwheel.testing import LocalJob


class Order(BaseModel):
    cents: int


async def pay(job: Job[Order], fee=0, lock: threading.Lock | None = None):
    return [await job.step("charge", int, job.payload.cents + fee), id(asyncio.get_running_loop())]


async def pay_with_gateway(gateway: NotImported, job: Job[Order]):  # noqa: F821
    return await pay(job)


def plain_decorator(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def forgetful_async_decorator(function):
    @functools.wraps(function)
    async def wrapper(job):
        return function(job)

    return wrapper


class ClassDecorator:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, job):
        return self.__wrapped__(job)


class Payer:
    async def __call__(self, job: Job[Order]):
        return await pay(job)

    @plain_decorator
    async def method(self, job: Job[Order]):
        return await pay(job)


def hiding(job: Job[Order]):
    return pay(job)


def job_of(function):
    app = App()
    app.handler("pay")(function)
    return LocalJob(app, "pay", {"cents": 990})


CALLABLES = {
    "decorator": plain_decorator(plain_decorator(pay)),
    "async decorator": forgetful_async_decorator(pay),
    "class decorator": ClassDecorator(pay),
    "partial": functools.partial(pay, fee=0),
    "partial of a decorator": functools.partial(plain_decorator(pay_with_gateway), None),
    "object": Payer(),
    "partial of an object": functools.partial(Payer()),
    "method": Payer().method,
    "plain function": hiding,
}


@pytest.mark.parametrize("function", CALLABLES.values(), ids=CALLABLES)
async def test_a_wrapped_async_def_gets_its_typed_payload_its_steps_and_the_callers_loop(function):
    assert await job_of(function).run_async() == [990, id(asyncio.get_running_loop())]


def test_a_decorator_that_runs_an_async_def_on_a_loop_of_its_own_makes_a_plain_handler():
    async def name_thread(job):
        return threading.get_ident()

    assert (
        job_of(functools.wraps(name_thread)(lambda job: asyncio.run(name_thread(job)))).run() == threading.get_ident()
    )
