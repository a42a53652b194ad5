"""The ways of running a job, and which one each type gets."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tickwheel.errors import SetupError
from tickwheel.handler import enter_lifespan
from tickwheel_executor.options import Options
from tickwheel_executor.runners.base import Runner
from tickwheel_executor.runners.coroutine import CoroutineRunner
from tickwheel_executor.runners.thread import ThreadRunner, Threads


@asynccontextmanager
async def open_runners(options: Options) -> AsyncIterator[dict[str, Runner]]:
    """A runner for each type, within the app's lifespan."""
    app, threads = options.app, Threads()
    for handler in app._handlers.values():
        _ = handler.payload_type  # a bad annotation is reported now, not by every job
    async with enter_lifespan(app._lifespan, app) as state:
        runners: dict[str, Runner] = {}
        for type, handler in app._handlers.items():
            if handler.kind == "async":
                runners[type] = CoroutineRunner(handler, app._arounds, state)
            else:
                runners[type] = ThreadRunner(handler, app._arounds, state, threads)
        if not runners:
            raise SetupError("there are no handlers to run; register one with @app.handler, or in the config file")
        yield runners
