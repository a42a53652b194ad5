"""The ways of running a job, and which one each type gets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from tickwheel.errors import SetupError
from tickwheel.internal.config_file import CommandHandler, Config, WebhookHandler
from tickwheel.internal.handlers.handler import Handler
from tickwheel.internal.handlers.hooks import enter_lifespan
from tickwheel.internal.handlers.log_capture import capture_logs
from tickwheel_executor.options import Options
from tickwheel_executor.runners.base import Runner
from tickwheel_executor.runners.command import CommandRunner, inherited_environment
from tickwheel_executor.runners.coroutine import CoroutineRunner
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.runners.leftovers import Leftovers
from tickwheel_executor.runners.process import ProcessRunner
from tickwheel_executor.runners.thread import ThreadRunner, Threads


@asynccontextmanager
async def open_runners(options: Options, guard: Guard) -> AsyncIterator[dict[str, Runner]]:
    """A runner for each type, within the app's lifespan. No command or worker outlasts the block."""
    _check_types(options)
    capture_logs()
    threads = Threads()
    leftovers = Leftovers({handler.package for handler in options.app._handlers.values()}, options.concurrency)
    async with AsyncExitStack() as stack:
        stack.callback(guard.kill_groups)
        runners: dict[str, Runner] = {}
        if options.config is not None:
            runners |= _command_runners(options.config, guard, threads)
            runners |= _webhook_runners(options.config, leftovers, stack)
        runners |= await _function_runners(options, threads, leftovers, stack)
        runners |= _process_runners(options, guard, threads, stack)
        yield runners


def _check_types(options: Options) -> None:
    in_app, in_config = options.app._handlers, options.config.handlers if options.config else {}
    if not in_app and not in_config:
        raise SetupError("there are no handlers to run; register one with @app.handler, or in the config file")
    if both := sorted(in_app.keys() & in_config.keys()):
        raise SetupError(f"the app and the config file both have a handler for {', '.join(map(repr, both))}; keep one")
    for handler in in_app.values():
        _ = handler.payload_type  # a bad annotation is reported now, not by every job


def _command_runners(config: Config, guard: Guard, threads: Threads) -> dict[str, Runner]:
    signing_secrets = [each.secret_env or "" for each in config.handlers.values() if isinstance(each, WebhookHandler)]
    inherited = inherited_environment(signing_secrets)
    return {
        type: CommandRunner(handler, inherited, guard, threads)
        for type, handler in config.handlers.items()
        if isinstance(handler, CommandHandler)
    }


def _webhook_runners(config: Config, leftovers: Leftovers, stack: AsyncExitStack) -> dict[str, Runner]:
    handlers = {type: handler for type, handler in config.handlers.items() if isinstance(handler, WebhookHandler)}
    if not handlers:
        return {}
    # Imported here so that worker processes, which load this package, start without httpx.
    from tickwheel_executor.runners.webhook import HttpClients, Webhook

    clients = HttpClients(stack)
    return {
        type: CoroutineRunner(Handler(type, Webhook(type, handler, clients).send, None, False), (), None, leftovers)
        for type, handler in handlers.items()
    }


async def _function_runners(
    options: Options, threads: Threads, leftovers: Leftovers, stack: AsyncExitStack
) -> dict[str, Runner]:
    app, runners = options.app, dict[str, Runner]()
    state = await stack.enter_async_context(enter_lifespan(app._lifespan, app))
    for type, handler in app._handlers.items():
        if handler.kind == "async":
            runners[type] = CoroutineRunner(handler, app._arounds, state, leftovers)
        elif handler.kind == "thread":
            runners[type] = ThreadRunner(handler, app._arounds, state, threads, leftovers)
    return runners


def _process_runners(options: Options, guard: Guard, threads: Threads, stack: AsyncExitStack) -> dict[str, Runner]:
    types = [type for type, handler in options.app._handlers.items() if handler.kind == "process"]
    if not types:
        return {}
    if options.app_path is None:
        raise SetupError(f"the handler for {types[0]!r} has process=True, so its app must be named with --app")
    runner = ProcessRunner(options.app_path, guard, threads)
    stack.push_async_callback(runner.retire)
    stack.callback(asyncio.create_task(runner.retire_unused(), name="retiring workers").cancel)
    return dict.fromkeys(types, runner)
