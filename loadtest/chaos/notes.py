"""What producers, handlers and the run itself note. Times are seconds by the host's true clock."""

from typing import Any, NamedTuple

# This is the value of a wait that raised because a child did not complete.
CHILD_FAILED = "a child failed"


class Accepted(NamedTuple):
    """A job was acknowledged. `number` rises in the order of sending. The Kafka intake gives no `job_id`."""

    number: int
    job_id: str
    at: float
    due: float
    may_end_as: str = "completed"
    key: str = ""
    overlap: str = "allow"
    key_limit: int = 1
    retry_seconds: float = 0
    is_long: bool = False
    runs_once: bool = False
    key_rate: float = 0
    # Other jobs decide when it may start, so its start says nothing of lateness.
    is_held: bool = False


class Depends(NamedTuple):
    """An acknowledged job depends on the jobs with these ids."""

    job_id: str
    on: list[str]
    mode: str = "all"


class Calls(NamedTuple):
    """An acknowledged job is to call the children with these numbers."""

    job_id: str
    numbers: list[int]


class Signalled(NamedTuple):
    """A job's signal was acknowledged."""

    job_id: str
    at: float
    value: str


class LeftRunning(NamedTuple):
    """A workflow had not ended when the run gave up waiting."""

    workflow_id: str


class Cancelled(NamedTuple):
    """The cancel of a job that had not started was acknowledged."""

    job_id: str
    at: float


class Rescheduled(NamedTuple):
    """The move of a job to the time `due` was acknowledged."""

    job_id: str
    at: float
    due: float


class ScheduleSet(NamedTuple):
    """From some moment between `sent_at` and `at`, it fires on multiples of `every_seconds`. 0 is paused."""

    name: str
    every_seconds: int
    sent_at: float
    at: float
    overlap: str = "wait"


class Started(NamedTuple):
    """A handler began. An occurrence has no `number`, but a schedule and its nominal time.

    `owner` is the pid of the executor or HTTP worker that claimed the job.
    """

    job_id: str
    attempt: int
    pid: int
    at: float
    number: int | None
    schedule: str | None = None
    scheduled_at: float = 0
    handler: str = "async"
    owner: int = 0


class Ended(NamedTuple):
    """A handler was `done`, `failed`, or was `stopped` or `suspended`."""

    job_id: str
    attempt: int
    pid: int
    at: float
    how: str


class Given(NamedTuple):
    """A handler was given these results of its dependencies."""

    job_id: str
    at: float
    results: list[Any]


class WaitBegan(NamedTuple):
    """A handler was about to wait for a `sleep`, a `signal` or its `children`. `seconds` is the length or timeout."""

    job_id: str
    kind: str
    at: float
    seconds: float | None = None


class WaitEnded(NamedTuple):
    """A handler got past its wait."""

    job_id: str
    at: float
    value: Any = None


class Alive(NamedTuple):
    """A process still ran. `since` tells it from a later process with the same pid."""

    pid: int
    since: float
    at: float


class Stalled(NamedTuple):
    """A process stood still."""

    pid: int
    since: float
    until: float


class CutOff(NamedTuple):
    """A fault kept an executor from Redis, while others may have reached it."""

    pid: int
    since: float
    until: float


class Exited(NamedTuple):
    """A service was found to have ended unasked. A negative `status` is a signal."""

    pid: int
    status: int
    at: float
    what: str


class Recorded(NamedTuple):
    """What the audit topic told the producer. `at` is cut to whole milliseconds."""

    event_id: str
    event: str
    job_id: str | None
    attempt: int | None
    at: float
    reason: str | None = None
    schedule: str | None = None
    scheduled_at: float | None = None
    started_at: float | None = None


class Leasing(NamedTuple):
    """An executor or HTTP worker was started. Its work must stop before a lease ends, unless `keyless_run_on`."""

    pid: int
    at: float
    seconds: float
    keyless_run_on: bool


class Fault(NamedTuple):
    kind: str
    at: float
    undone_at: float
    recovered_at: float

    @property
    def harms_redis(self) -> bool:
        return self.kind.startswith("redis-") or self.kind == "rolling-restart"


class DataLost(NamedTuple):
    """Redis lost data between `since` and `until`, on purpose."""

    since: float
    until: float
    rebuilt_at: float


class Kept(NamedTuple):
    """An ending that the API showed after a rebuild: a dead letter, or a schedule's due time that did not run."""

    job_id: str | None
    at: float
    schedule: str | None = None
    scheduled_at: float = 0


class LossAlarm(NamedTuple):
    """A service's metrics said that Redis had lost data."""

    service: str
    at: float


class Trouble(NamedTuple):
    """A service stopped working, or answered as it never should."""

    what: str
    at: float


Note = (
    Accepted
    | Depends
    | Calls
    | Signalled
    | LeftRunning
    | Cancelled
    | Rescheduled
    | ScheduleSet
    | Started
    | Ended
    | Given
    | WaitBegan
    | WaitEnded
    | Alive
    | Stalled
    | CutOff
    | Exited
    | Recorded
    | Leasing
    | Fault
    | DataLost
    | Kept
    | LossAlarm
    | Trouble
)
