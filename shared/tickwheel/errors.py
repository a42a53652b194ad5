"""Every error that Tickwheel raises. All derive from `TickwheelError`."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from tickwheel.replies import JobInfo

_LONGEST_RETRY_SECONDS = 3660 * 86_400


class TickwheelError(Exception):
    """The root of Tickwheel's errors. `code` and `status` are what the HTTP API answers with."""

    code = "INTERNAL_ERROR"
    status: ClassVar[int] = 500

    def __init__(self, message: str, *, details: Any = None, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
        if code is not None:
            self.code = code


class InvalidInput(TickwheelError, ValueError):
    """Something that was sent or typed is not acceptable; the message names the cause."""

    code = "VALIDATION_ERROR"
    status = 422


class TooLarge(InvalidInput):
    """A payload, result or request is past its size limit."""

    code = "PAYLOAD_TOO_LARGE"
    status = 413


class Unauthorized(TickwheelError):
    """The API key is missing, unknown or revoked."""

    code = "UNAUTHORIZED"
    status = 401


class Forbidden(TickwheelError):
    """The API key's role does not allow this."""

    code = "ACCESS_DENIED"
    status = 403


class NotFound(TickwheelError):
    """The tenant has no such job, schedule, queue or worker."""

    code = "NOT_FOUND"
    status = 404


class Conflict(TickwheelError):
    """The request contradicts what is stored."""

    code = "CONFLICT"
    status = 409


class LeaseLost(Conflict):
    """The attempt no longer holds its job, so it can record nothing."""

    code = "LEASE_EXPIRED"


class RateLimited(TickwheelError):
    """The tenant is over a quota. `retry_after` is in seconds."""

    code = "RATE_LIMIT_EXCEEDED"
    status = 429
    retry_after: float = 1.0


class Unavailable(TickwheelError):
    """A server cannot be reached or is full. The request may be repeated."""

    code = "SERVICE_UNAVAILABLE"
    status = 503


class WaitTimeout(TickwheelError, TimeoutError):
    """`Client.wait`, `result` or `wait_workflow` ran out of time; the work itself carries on."""

    code = "WAIT_TIMEOUT"


class JobFailed(TickwheelError):
    """`Client.result` found that the job had ended without completing. `job` is the job as it ended."""

    code = "JOB_FAILED"
    job: "JobInfo"

    def __init__(self, message: str, *, job: Any = None) -> None:
        super().__init__(message)
        self.job = job


class BulkError(TickwheelError):
    """Some of the jobs or schedules of one call were not accepted. The others are stored.

    `ids` has an entry for each item that was read: its id, or None. `errors` says why for each None, by its index.
    """

    code = "BULK_ERROR"

    def __init__(
        self, message: str, *, ids: list[str | None] | None = None, errors: dict[int, TickwheelError] | None = None
    ) -> None:
        super().__init__(message)
        self.ids = ids or []
        self.errors = errors or {}


class SetupError(TickwheelError):
    """A setting or server is wrong in a way that waiting will not mend."""

    code = "SETUP_ERROR"


class ChildFailed(TickwheelError):
    """A child of `job.call` or `job.map` did not complete. `job_id` and `ending` are those of the first such child.

    `failures` says why for each of them, by its index.
    """

    code = "CHILD_FAILED"
    # These are the waits whose failed children run again, if the job dies of this error and is retried.
    _waits: tuple[str, ...] = ()

    def __init__(
        self, message: str, *, job_id: str = "", ending: str = "", failures: dict[int, str] | None = None
    ) -> None:
        super().__init__(message)
        self.job_id = job_id
        self.ending = ending
        self.failures = failures or {}


class Retry(TickwheelError):
    """Raise in a handler to fail this attempt and choose when the next one starts. It uses one retry.

    With `counts=False` the job is only postponed: the attempt is no failure, and uses no retry.
    """

    def __init__(self, reason: object = None, *, after: float | timedelta | None = None, counts: bool = True) -> None:
        if after is None and isinstance(reason, int | float | timedelta):
            reason, after = None, reason  # Retry(60) can only mean one thing
        wish = "the handler asked for a retry" if counts else "the handler asked to run later"
        super().__init__(wish if reason is None else str(reason))
        self.counts = counts
        self.after = after.total_seconds() if isinstance(after, timedelta) else after
        if self.after is not None and not 0 <= self.after <= _LONGEST_RETRY_SECONDS:
            raise InvalidInput(f"Retry(after=...) takes seconds from 0 to ten years, not {after!r}")


class Abort(TickwheelError):
    """Raise in a handler to send the job straight to the dead letters."""

    def __init__(self, reason: object = "the handler gave up") -> None:
        super().__init__(str(reason))
