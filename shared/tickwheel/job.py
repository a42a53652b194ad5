"""What a handler is given, and what it may raise."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import Any, Generic, Protocol

from typing_extensions import TypeVar

from tickwheel.errors import InvalidInput, TickwheelError
from tickwheel.models.fields import as_datetime
from tickwheel.values import encode_python

Payload = TypeVar("Payload", default=Any)
_LONGEST_RETRY_SECONDS = 3660 * 86_400


class Retry(TickwheelError):
    """Raise in a handler to fail this attempt and choose when the next one starts. It uses one retry."""

    def __init__(self, reason: object = None, *, after: float | timedelta | None = None) -> None:
        if after is None and isinstance(reason, int | float | timedelta):
            reason, after = None, reason  # Retry(60) can only mean one thing
        super().__init__("the handler asked for a retry" if reason is None else str(reason))
        self.after = after.total_seconds() if isinstance(after, timedelta) else after
        if self.after is not None and not 0 <= self.after <= _LONGEST_RETRY_SECONDS:
            raise InvalidInput(f"Retry(after=...) takes seconds from 0 to ten years, not {after!r}")


class Abort(TickwheelError):
    """Raise in a handler to send the job straight to the dead letters."""

    def __init__(self, reason: object = "the handler gave up") -> None:
        super().__init__(str(reason))


class Supervisor(Protocol):
    """What a `Job` needs from whatever runs it. The step methods run on `loop`."""

    @property
    def stopping(self) -> bool: ...

    @property
    def loop(self) -> asyncio.AbstractEventLoop: ...

    async def read_step(self, name: str) -> tuple[bool, Any]:
        """Whether the step is recorded, and its result."""

    async def record_step(self, name: str, result: Any) -> Any:
        """Record the result, and return it as a later attempt would read it."""


class Job(Generic[Payload]):
    """One attempt at a job. `Job[Model]` has its payload validated by pydantic; a plain `Job` gets the JSON."""

    __slots__ = (
        "_idempotency_key",
        "_scheduled_ms",
        "_supervisor",
        "attempt",
        "id",
        "key",
        "payload",
        "queue_name",
        "schedule",
        "state",
        "tenant",
        "type",
    )

    def __init__(
        self,
        id: str,
        type: str,
        tenant: str,
        queue_name: str,
        payload: Payload,
        attempt: int,
        key: str | None,
        schedule: str | None,
        scheduled_ms: int,
        idempotency_key: str | None,
        state: Any,
        supervisor: Supervisor,
    ) -> None:
        self.id = id
        self.type = type
        self.tenant = tenant
        self.queue_name = queue_name
        self.payload = payload
        self.attempt = attempt
        self.key = key
        self.schedule = schedule
        self.state = state
        self._scheduled_ms = scheduled_ms
        self._idempotency_key = idempotency_key
        self._supervisor = supervisor

    def __repr__(self) -> str:
        return f"<Job {self.id} of type {self.type!r}, attempt {self.attempt}>"

    @property
    def scheduled_at(self) -> datetime:
        """The first due time (an occurrence's nominal time, before jitter), the same on every attempt."""
        return as_datetime(self._scheduled_ms)

    @property
    def idempotency_key(self) -> str:
        """The producer's key; for an occurrence, `<schedule id>:<nominal time>`; else the job's id."""
        return self._idempotency_key or self.id

    @property
    def stopping(self) -> bool:
        """True once the attempt has timed out, been cancelled or lost its lease: the handler should return soon."""
        return self._supervisor.stopping

    def step(self, name: str, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run `work(*args, **kwargs)` and record its result, unless an earlier attempt has.

        Await it in an `async def` handler, and just call it in a `def` one. The result must be JSON, and comes back
        as JSON on every attempt. A crash between the work and its record runs the work again.
        """
        if not isinstance(name, str) or not 1 <= len(name) <= 255:
            raise InvalidInput("a step's name must be a string of 1 to 255 characters")
        if _running_loop() is self._supervisor.loop:
            return self._step_async(name, lambda: work(*args, **kwargs))
        recorded, result = self._from_thread(self._supervisor.read_step(name))
        if recorded:
            return result
        result = work(*args, **kwargs)
        if inspect.isawaitable(result):
            result = self._from_thread(result)
        return self._from_thread(self._supervisor.record_step(name, result))

    async def _step_async(self, name: str, work: Callable[[], Any]) -> Any:
        recorded, result = await self._supervisor.read_step(name)
        if recorded:
            return result
        result = work()
        return await self._supervisor.record_step(name, await result if inspect.isawaitable(result) else result)

    def _from_thread(self, awaitable: Awaitable[Any]) -> Any:
        async def wait() -> Any:
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self._supervisor.loop).result()


def encode_step_result(name: str, result: Any, encode: Callable[[Any, str], bytes] = encode_python) -> bytes:
    try:
        return encode(result, "its result")
    except InvalidInput as error:
        raise Abort(f"the step {name!r} ran, but {error}") from None


def unrecordable_result(error: InvalidInput) -> Abort:
    """The work is done, so running it again would do more harm than losing its result."""
    return Abort(f"the handler finished, but {error}")


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
