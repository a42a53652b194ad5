"""A registered function: which kind of handler it is, and how it is called."""

import asyncio
import contextvars
import inspect
import threading
import typing
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from functools import cached_property, partial
from typing import Any, Literal

import orjson
from pydantic import TypeAdapter, ValidationError

from tickwheel.errors import Abort, InvalidInput
from tickwheel.internal.handlers.event_loops import await_from_thread
from tickwheel.internal.handlers.hooks import Hook, enter_arounds, enter_arounds_blocking
from tickwheel.internal.handlers.log_capture import current_job
from tickwheel.internal.handlers.steps import Entry
from tickwheel.internal.model.problems import invalid_input
from tickwheel.internal.model.values import encode_python
from tickwheel.job import Job

# Blocks a handler's thread while the job's event loop awaits what the handler returned.
AwaitOnLoop = Callable[[Awaitable[Any], asyncio.AbstractEventLoop], Any]


class Handler:
    def __init__(self, type: str, function: Callable[..., Any], queue_name: str | None, process: bool) -> None:
        self.type = type
        self.function = function
        self.queue_name = queue_name
        if not callable(function) or not _takes_one_argument(function):
            raise InvalidInput(f"the handler for {type!r} must take one argument, the job")
        called = list(_layers(function, through_decorators=False))
        if any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in called):
            raise InvalidInput(f"the handler for {type!r} yields, so calling it would run nothing")
        self._is_async_def = any(map(inspect.iscoroutinefunction, called))
        if process and self._is_async_def:
            raise InvalidInput(f"the handler for {type!r} has process=True, so it must be a plain def")
        layers = list(_layers(function))
        is_async = self._is_async_def or (any(map(inspect.iscoroutinefunction, layers)) and not _runs_a_loop(layers))
        is_decorated = any(hasattr(each, "__wrapped__") for each in layers)
        self._entry = Entry(None, getattr(layers[-1], "__code__", None) if is_decorated else None)
        self.kind: Literal["async", "thread", "process"] = "process" if process else "async" if is_async else "thread"

    @cached_property
    def payload_type(self) -> TypeAdapter[Any] | None:
        """The `Model` of `Job[Model]`. It is looked up late, since it may be defined below the handler."""
        # A decorator may put arguments of its own before the job.
        for place, parameter in enumerate(inspect.signature(self.function).parameters.values()):
            annotation = self._evaluated(parameter.annotation, must_resolve=place == 0)
            if typing.get_origin(annotation) is typing.Annotated:
                annotation = typing.get_args(annotation)[0]
            if typing.get_origin(annotation) is Job and (model := typing.get_args(annotation)[0]) is not Any:
                return TypeAdapter(model)
        return None

    @cached_property
    def package(self) -> str:
        """The top-level package of the function at the heart of any decorators."""
        return str(self._globals.get("__name__", "")).partition(".")[0]

    def check_submitted(self, payload: Any) -> None:
        """Refuse now a payload that would make the job a dead letter when it ran."""
        if self.payload_type is None:
            return
        try:
            self.payload_type.validate_json(encode_python(payload, "the payload"))
        except ValidationError as error:
            raise InvalidInput(f"invalid payload for the handler {self.type!r}: {invalid_input(error)}") from None

    async def call_async(self, job: Job, arounds: Sequence[Hook]) -> Any:
        current_job.set(job)
        if self.payload_type is not None:
            _check_payload(job, self.payload_type)
        if not arounds:
            return await _await_to_the_end(job, self._start(job))
        async with AsyncExitStack() as stack:
            await enter_arounds(stack, arounds, job)
            return await _await_to_the_end(job, self._start(job))
        _raise_if_suspended(job)

    def call_blocking(self, job: Job, arounds: Sequence[Hook], await_on_loop: AwaitOnLoop = await_from_thread) -> Any:
        current_job.set(job)
        if self.payload_type is not None:
            _check_payload(job, self.payload_type)
        if not arounds:
            return self._call(job, await_on_loop)
        with ExitStack() as stack:
            enter_arounds_blocking(stack, arounds, job)
            return self._call(job, await_on_loop)
        _raise_if_suspended(job)

    def _start(self, job: Job) -> Awaitable[Any]:
        job._entry = self._entry
        started: Awaitable[Any] = self.function(job) if self._is_async_def else self._call_decorator(job)
        return started

    async def _call_decorator(self, job: Job) -> Any:
        """A plain decorator over an `async def` gets a thread, since it may block."""
        context = contextvars.copy_context()
        result = await asyncio.get_running_loop().run_in_executor(None, context.run, self.function, job)
        for variable, value in context.items():
            variable.set(value)
        return result

    def _call(self, job: Job, await_on_loop: AwaitOnLoop) -> Any:
        job._entry = Entry(threading.get_ident(), self._entry.decorated_code)
        try:
            result = self.function(job)
        except BaseException:
            _raise_if_suspended(job)
            raise
        # A lambda, or a decorator without functools.wraps, can hide an `async def`.
        if result is not None and inspect.isawaitable(result):
            return await_on_loop(_await_to_the_end(job, result), job._supervisor.loop)
        if job._steps is not None:
            _close_steps(job)
        return result

    @cached_property
    def _globals(self) -> dict[str, Any]:
        found = [each.__globals__ for each in _layers(self.function) if hasattr(each, "__globals__")]
        return found[-1] if found else {}

    def _evaluated(self, annotation: Any, must_resolve: bool) -> Any:
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, {"Job": Job, **self._globals})
        except Exception as error:
            if not must_resolve and not annotation.startswith("Job["):
                return None
            raise InvalidInput(f"cannot read the annotation of the handler for {self.type!r}: {error}") from None


async def _await_to_the_end(job: Job, result: Any) -> Any:
    try:
        result = await result
        # An async decorator may return the coroutine that it wraps.
        while result is not None and inspect.isawaitable(result):
            result = await result
    except BaseException as error:
        _close_steps(job, error)
        raise
    else:
        if job._steps is not None:
            _close_steps(job)
    finally:
        if job._steps is not None:
            await job._steps.wait_for_threads()
    return result


def _layers(function: Any, through_decorators: bool = True) -> Iterator[Any]:
    """A callable, and then each one that a call of it leads to."""
    yield function
    if isinstance(function, partial):
        yield from _layers(function.func, through_decorators)
        return
    if not inspect.isroutine(function) and inspect.isfunction(call := type(function).__call__):
        yield from _layers(call, through_decorators)
    if through_decorators and hasattr(function, "__wrapped__"):
        yield from _layers(function.__wrapped__)


def _runs_a_loop(layers: list[Any]) -> bool:
    """Whether a plain decorator seems to await the `async def` itself, which makes a `def` handler of it.

    A wrong guess does little harm, since either kind calls the decorator in a thread and awaits what it returns.
    """
    plain = [each.__code__ for each in layers if hasattr(each, "__code__") and not inspect.iscoroutinefunction(each)]
    return any({"run", "run_until_complete", "async_to_sync"} & set(code.co_names) for code in plain)


def _takes_one_argument(function: Callable[..., Any]) -> bool:
    """A decorator that names its own parameters may pass on others. One that takes `*args` passes on what it gets."""
    signature = inspect.signature(function, follow_wrapped=False)
    if any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values()):
        return bool(inspect.signature(function).parameters)
    try:
        signature.bind(None)
    except TypeError:
        return False
    return True


def _check_payload(job: Job, payload_type: TypeAdapter[Any]) -> None:
    try:
        # This goes by way of JSON, so that strict models accept dates and the like.
        job.payload = payload_type.validate_json(orjson.dumps(job.payload))
    except ValidationError as error:
        raise Abort(f"invalid payload: {invalid_input(error)}") from None


def _raise_if_suspended(job: Job) -> None:
    """A handler or a hook may have caught the suspension, or wrapped it in another exception."""
    if job._steps is not None and job._steps.suspension:
        raise job._steps.suspension from None


def _close_steps(job: Job, failure: BaseException | None = None) -> None:
    """Raise if the handler misused `job.step`, unless it has failed for a reason of its own."""
    misuse = job._steps and job._steps.close()
    _raise_if_suspended(job)
    # These are what comes of using a step's coroutine as its result.
    if misuse and (
        failure is None or (isinstance(failure, TypeError | AttributeError) and "coroutine" in str(failure))
    ):
        raise misuse from failure
