"""`App`: the handlers and schedules of one program."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, Unpack

import orjson

from tickwheel.client.fields import Delay, JobFields, ScheduleFields, encode_job, plain_schedule
from tickwheel.client.typed import remember_handler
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
        # An executor serves these as well as the queues that handlers and schedules name.
        self._queues: set[str] = set()

    def handler(
        self,
        type: str,
        *,
        process: bool = False,
        aliases: Iterable[str] = (),
        delay: Delay | None = None,
        **defaults: Unpack[JobFields],
    ) -> Callable[[Function], Function]:
        """Register the function that runs jobs of a type.

        An `async def` runs on the event loop, a `def` in a thread, and a `def` with `process=True` in a process that
        can be killed. It also runs jobs whose type is one of its `aliases`.

        The job fields are defaults for `client.submit(function, payload)`, and not for a submit by name. `queue_name`
        also adds a queue to those that the executor serves by default.
        """
        if not isinstance(type, str):
            raise InvalidInput('name the job type, as in @app.handler("report")')
        names = dict.fromkeys([type, *([aliases] if isinstance(aliases, str) else aliases)])
        fields = {"delay": delay, **defaults}
        for name in names:
            validate_job({"type": name})
        try:
            validate_job(orjson.loads(encode_job(fields)))
        except InvalidInput as error:
            raise InvalidInput(f"the handler for {type!r}: {error}", details=error.details) from None

        def register(function: Function) -> Function:
            if taken := names.keys() & self._handlers:
                raise InvalidInput(f"two handlers are registered for the type {min(taken)!r}")
            handler = Handler(type, function, defaults.get("queue_name"), process)
            self._handlers |= dict.fromkeys(names, handler)
            remember_handler(function, type, fields, handler.check_submitted)
            return function

        return register

    def schedule(self, name: str, **fields: Unpack[ScheduleFields]) -> None:
        """Declare a schedule, which an executor creates or replaces as it starts."""
        if name in self._schedules:
            raise InvalidInput(f"the schedule {name!r} is declared twice")
        try:
            self._schedules[name] = validate_schedule(plain_schedule({"owner": self.name, **fields, "name": name}))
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

    def _load(self) -> None:
        """Register what can be found only after the app's own module has been imported. It may be called again."""


def _require_generator(function: Function, decorator: str) -> Function:
    if not (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)):
        raise InvalidInput(f"@app.{decorator} takes a function that yields once")
    return function
