"""`App`: the handlers and schedules of one program."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from tickwheel.errors import InvalidInput
from tickwheel.internal.handlers.handler import Handler
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, validate_schedule

Function = TypeVar("Function", bound=Callable[..., Any])


class App:
    """Collects handlers and schedules for `tickwheel executor --app`. `name` is the owner of its schedules."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self._handlers: dict[str, Handler] = {}
        self._schedules: dict[str, ScheduleSpec] = {}
        self._lifespan: Callable[..., Any] | None = None
        self._arounds: list[Callable[..., Any]] = []

    def handler(
        self, type: str, *, queue_name: str | None = None, process: bool = False
    ) -> Callable[[Function], Function]:
        """Register the function that runs jobs of a type.

        An `async def` runs on the event loop, a `def` in a thread, and a `def` with `process=True` in a process that
        can be killed. `queue_name` adds a queue to those that the executor serves by default.
        """
        if not isinstance(type, str):
            raise InvalidInput('name the job type, as in @app.handler("report")')
        validate_job({"type": type, "queue_name": queue_name})

        def register(function: Function) -> Function:
            if type in self._handlers:
                raise InvalidInput(f"two handlers are registered for the type {type!r}")
            self._handlers[type] = Handler(type, function, queue_name, process)
            return function

        return register

    def schedule(self, name: str, **fields: Any) -> None:
        """Declare a schedule, which an executor creates or replaces as it starts."""
        if name in self._schedules:
            raise InvalidInput(f"the schedule {name!r} is declared twice")
        try:
            self._schedules[name] = validate_schedule({"owner": self.name, **fields, "name": name})
        except InvalidInput as error:
            raise InvalidInput(f"schedule {name!r}: {error}", details=error.details) from None

    def lifespan(self, generator: Function) -> Function:
        """Register a generator, plain or async, that runs once a process. What it yields becomes `job.state`."""
        if self._lifespan is not None:
            raise InvalidInput("an app has one @app.lifespan")
        self._lifespan = _require_generator(generator, "lifespan")
        return generator

    def around(self, generator: Function) -> Function:
        """Register a generator that wraps each attempt in the handler's own thread or task. It may take the job."""
        self._arounds.append(_require_generator(generator, "around"))
        return generator


def _require_generator(function: Function, decorator: str) -> Function:
    if not (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)):
        raise InvalidInput(f"@app.{decorator} takes a function that yields once")
    return function
