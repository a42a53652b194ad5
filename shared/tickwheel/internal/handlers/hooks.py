"""Entering an app's `lifespan` and `around` generators, plain or async, for a handler of either kind."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from dataclasses import dataclass
from functools import cache
from typing import Any

Hook = Callable[..., Any]


@dataclass(frozen=True)
class TwoFormAround:
    """An `around` whose work in a `def` handler's thread differs from its work in an `async def` handler's task."""

    in_thread: Callable[[], Iterator[None]]
    in_task: Callable[[], AsyncIterator[None]]

    def __call__(self) -> Iterator[None]:
        return self.in_thread()


async def enter_arounds(stack: AsyncExitStack, arounds: Sequence[Hook], job: object) -> None:
    for each in arounds:
        around: Hook = each.in_task if isinstance(each, TwoFormAround) else each
        arguments = (job,) if _takes_argument(around) else ()
        if inspect.isasyncgenfunction(around):
            await stack.enter_async_context(asynccontextmanager(around)(*arguments))
        else:
            stack.enter_context(contextmanager(around)(*arguments))


def enter_arounds_blocking(stack: ExitStack, arounds: Sequence[Hook], job: object) -> None:
    for around in arounds:
        arguments = (job,) if _takes_argument(around) else ()
        if inspect.isasyncgenfunction(around):
            stack.enter_context(_in_this_thread(asynccontextmanager(around)(*arguments)))
        else:
            stack.enter_context(contextmanager(around)(*arguments))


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
