"""Running handlers' coroutines on an event loop that must outlast whatever they do."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar, cast

Result = TypeVar("Result")

# The coroutines of these modules do nothing but wait for a function that they run in a thread.
_THREAD_MODULES = {"asyncio.threads", "asgiref.sync", "anyio.to_thread", "starlette.concurrency"}


def run_despite_exits(
    main: Coroutine[Any, Any, Result], loop_factory: Callable[[], asyncio.AbstractEventLoop] | None = None
) -> Result:
    """As `asyncio.run`, except that nothing but the end of `main` stops the loop.

    asyncio lets the `SystemExit` or `KeyboardInterrupt` of any task out of the loop. The task has that exception as its
    outcome all the same, so once the loop runs again it reaches whoever awaits the task.
    """
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        loop = runner.get_loop()
        task = loop.create_task(main)
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
        return task.result()


@contextmanager
def loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    """An event loop for the steps and lifespan of a `def` handler that has none beside it."""
    started, may_stop = Future[asyncio.AbstractEventLoop](), asyncio.Event()

    async def serve() -> None:
        started.set_result(asyncio.get_running_loop())
        await may_stop.wait()

    thread = threading.Thread(target=run_despite_exits, args=[serve()], name="tickwheel loop", daemon=True)
    thread.start()
    loop = started.result()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(may_stop.set)
        thread.join()


def await_from_thread(awaitable: Awaitable[Result], loop: asyncio.AbstractEventLoop) -> Result:
    """Block this thread while another thread's loop awaits."""
    outcome = Future[Result]()

    async def wait() -> None:
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:
            outcome.set_exception(error)

    asyncio.run_coroutine_threadsafe(wait(), loop)
    return outcome.result()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def wrap_thread_call(call: Future[Result], loop: asyncio.AbstractEventLoop) -> asyncio.Future[Result]:
    """As `asyncio.wrap_future`, with a sign that `awaits_a_thread` knows."""
    wrapped: Any = asyncio.wrap_future(call, loop=loop)
    wrapped.awaits_a_thread = True
    return cast("asyncio.Future[Result]", wrapped)


def awaits_a_thread(value: object) -> bool:
    """Whether this is an awaitable whose work goes on even if it is cancelled."""
    if inspect.iscoroutine(value):
        return value.cr_frame is not None and value.cr_frame.f_globals.get("__name__") in _THREAD_MODULES
    return isinstance(value, asyncio.Future) and hasattr(value, "awaits_a_thread")


class CancellationWatch:
    """Awaits some work in the present task. Afterwards it tells whether the work swallowed a cancellation."""

    def __init__(self, work: Awaitable[Any]) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._requests_before = task, task.cancelling()
        self._work = _awaiting(work)
        self._thrown: list[BaseException] = []

    @property
    def swallowed_one(self) -> bool:
        # Before Python 3.13, a TaskGroup that cancels its own wait for a failed child forgets to withdraw the request.
        forgotten = sum(map(_was_caught_by_task_group, self._thrown))
        return self._task.cancelling() - self._requests_before > forgotten

    def __await__(self) -> Any:
        return self

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._work.send(None)

    def throw(self, error: BaseException, *_: object) -> Any:
        if isinstance(error, asyncio.CancelledError):
            self._thrown.append(error)
        return self._work.throw(error)

    def close(self) -> None:
        self._work.close()


async def _awaiting(work: Awaitable[Result]) -> Result:
    return await work


def _was_caught_by_task_group(error: BaseException) -> bool:
    catcher = error.__traceback__
    return catcher is not None and catcher.tb_frame.f_globals.get("__name__") == "asyncio.taskgroups"
