"""Calling an app's functions: the same way in an executor, in a handler process and in a user's unit test."""

import asyncio
import contextvars
import inspect
import threading
import typing
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from functools import cache, cached_property
from typing import Any, Literal

import orjson
from pydantic import TypeAdapter, ValidationError

from tickwheel.errors import InvalidInput
from tickwheel.job import Abort, Job
from tickwheel.models import invalid_input

Hook = Callable[..., Any]


class Handler:
    """A registered function, with how it is to be run."""

    def __init__(self, type: str, function: Callable[..., Any], queue_name: str | None, process: bool) -> None:
        self.type = type
        self.function = function
        self.queue_name = queue_name
        is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(function.__call__)  # type: ignore[operator]
        if process and is_async:
            raise InvalidInput(f"the handler for {type!r} has process=True, so it must be a plain def")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidInput(f"the handler for {type!r} yields, so calling it would run nothing")
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            raise InvalidInput(f"the handler for {type!r} must take one argument, the job") from None
        self.kind: Literal["async", "thread", "process"] = "async" if is_async else "process" if process else "thread"

    @cached_property
    def payload_type(self) -> TypeAdapter[Any] | None:
        """The `Model` of `Job[Model]`. It is looked up late, since it may be defined below the handler."""
        annotation = next(iter(inspect.signature(self.function).parameters.values())).annotation
        if isinstance(annotation, str):
            names = getattr(inspect.unwrap(self.function), "__globals__", {})
            try:
                annotation = eval(annotation, {"Job": Job, **names})
            except NameError as error:
                raise InvalidInput(f"cannot read the annotation of the handler for {self.type!r}: {error}") from None
        arguments = typing.get_args(annotation) if typing.get_origin(annotation) is Job else ()
        return TypeAdapter(arguments[0]) if arguments and arguments[0] is not Any else None

    def call_async(self, job: Job, arounds: Sequence[Hook]) -> Awaitable[Any]:
        if self.payload_type is not None:
            self._check_payload(job, self.payload_type)
        call: Awaitable[Any] = self._await_within(job, arounds) if arounds else self.function(job)
        return call

    def call_blocking(self, job: Job, arounds: Sequence[Hook]) -> Any:
        if self.payload_type is not None:
            self._check_payload(job, self.payload_type)
        return self._call_within(job, arounds) if arounds else self._call(job)

    async def _await_within(self, job: Job, arounds: Sequence[Hook]) -> Any:
        async with AsyncExitStack() as stack:
            for around in arounds:
                arguments = (job,) if _takes_argument(around) else ()
                if inspect.isasyncgenfunction(around):
                    await stack.enter_async_context(asynccontextmanager(around)(*arguments))
                else:
                    stack.enter_context(contextmanager(around)(*arguments))
            return await self.function(job)

    def _call_within(self, job: Job, arounds: Sequence[Hook]) -> Any:
        with ExitStack() as stack:
            for around in arounds:
                arguments = (job,) if _takes_argument(around) else ()
                if inspect.isasyncgenfunction(around):
                    stack.enter_context(_in_this_thread(asynccontextmanager(around)(*arguments)))
                else:
                    stack.enter_context(contextmanager(around)(*arguments))
            return self._call(job)

    def _call(self, job: Job) -> Any:
        result = self.function(job)
        # A plain decorator hides an async def; returning its coroutine unrun would count as success.
        return asyncio.run(result) if result is not None and inspect.iscoroutine(result) else result

    @staticmethod
    def _check_payload(job: Job, payload_type: TypeAdapter[Any]) -> None:
        try:
            # By way of JSON, so that strict models accept dates and the like.
            job.payload = payload_type.validate_json(orjson.dumps(job.payload))
        except ValidationError as error:
            raise Abort(f"invalid payload: {invalid_input(error)}") from None


@asynccontextmanager
async def enter_lifespan(generator: Hook | None, app: object) -> AsyncIterator[Any]:
    """Run a lifespan generator around the block, and give what it yields."""
    if generator is None:
        yield None
        return
    arguments = (app,) if _takes_argument(generator) else ()
    if inspect.isasyncgenfunction(generator):
        async with asynccontextmanager(generator)(*arguments) as state:
            yield state
        return
    # Off the event loop, where Django's ORM and the like refuse to work.
    loop, manager = asyncio.get_running_loop(), contextmanager(generator)(*arguments)
    with ThreadPoolExecutor(1, "lifespan") as thread:
        state = await loop.run_in_executor(thread, manager.__enter__)
        try:
            yield state
        finally:
            await loop.run_in_executor(thread, manager.__exit__, None, None, None)


@contextmanager
def enter_lifespan_blocking(generator: Hook | None, app: object, loop: asyncio.AbstractEventLoop) -> Iterator[Any]:
    """As `enter_lifespan`, for a thread that will run the handlers itself. An async generator runs on `loop`."""
    if generator is not None and not inspect.isasyncgenfunction(generator):
        manager = contextmanager(generator)(*((app,) if _takes_argument(generator) else ()))
        state = manager.__enter__()
        try:
            yield state
        finally:
            manager.__exit__(None, None, None)
        return
    entered, may_leave = Future[Any](), asyncio.Event()

    async def hold() -> None:
        # One task enters and leaves, as task groups and cancel scopes demand.
        async with enter_lifespan(generator, app) as state:
            entered.set_result(state)
            await may_leave.wait()

    holding = asyncio.run_coroutine_threadsafe(hold(), loop)
    wait([entered, holding], return_when=FIRST_COMPLETED)
    try:
        yield (entered if entered.done() else holding).result()
    finally:
        loop.call_soon_threadsafe(may_leave.set)
        holding.result()


@contextmanager
def loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    """An event loop for the steps and lifespan of a `def` handler that has none beside it."""
    started, may_stop = Future[asyncio.AbstractEventLoop](), asyncio.Event()

    async def serve() -> None:
        started.set_result(asyncio.get_running_loop())
        await may_stop.wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="tickwheel loop", daemon=True)
    thread.start()
    loop = started.result()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(may_stop.set)
        thread.join()


@cache
def _takes_argument(function: Hook) -> bool:
    return bool(inspect.signature(function).parameters)


@contextmanager
def _in_this_thread(manager: AbstractAsyncContextManager[Any]) -> Iterator[None]:
    """Drive an async `around` for a `def` handler, on a loop that stands still while the handler runs."""

    async def enter() -> None:
        await manager.__aenter__()

    async def leave(error: BaseException | None) -> bool | None:
        return await manager.__aexit__(type(error) if error else None, error, error.__traceback__ if error else None)

    context = contextvars.copy_context()
    with asyncio.Runner() as runner:
        runner.run(enter(), context=context)
        for variable, value in context.items():
            variable.set(value)
        try:
            yield
        except BaseException as error:
            if not runner.run(leave(error), context=context):
                raise
        else:
            runner.run(leave(None), context=context)
