"""One run of one job on this executor, from its claim until its outcome is recorded."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from tickwheel.errors import InvalidInput
from tickwheel.internal.handlers.record import JobRecord
from tickwheel.internal.handlers.waits import Suspended, Wait
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.attempt_log import AttemptLog
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.failures import describe_failure
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.model.values import encode_result
from tickwheel.internal.runtime.loops import persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import created_ms
from tickwheel.internal.store.jobs.attempt_history import attempts_of
from tickwheel.internal.store.jobs.stored_jobs import WHOLE_LOG
from tickwheel.job import Job
from tickwheel_executor import waiting
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.served_queue import ServedQueue

StopReason = Literal["timeout", "cancel", "drain", "lease", "outage"]
# A handler that a drain has told to stop has this long to save its place.
DRAIN_GRACE_SECONDS = 5.0
# A handler's threads may each log their first line at once.
_first_line = threading.RLock()


@dataclass(slots=True, eq=False)
class Lease:
    """The lease that one claim took, shared by all its jobs. `renewed` is by `time.monotonic`, and errs early."""

    id: str
    shard: int
    queue: ServedQueue
    terms: LeaseTerms
    renewed: float
    uses_thread: bool
    is_quarantined: bool
    store: Store
    loop: asyncio.AbstractEventLoop
    on_finish: Callable[["Attempt", Outcome], None]
    on_first_line: Callable[["Attempt"], None]
    # A renewal has failed to reach Redis, and none has since found all the jobs still leased.
    is_cut_off: bool = False


class Attempt:
    """A runner starts it, and ends it on the event loop with one of `succeed`, `suspend`, `fail` or `fail_with`.

    It may set `on_stop` and `on_renew`, which are called on any thread, so they work while the loop is blocked.
    """

    __slots__ = (
        *("delivery", "is_finished", "lease", "log", "lost", "on_renew", "on_stop"),
        *("started", "stop_reason", "stopped", "timed_from"),
    )

    def __init__(self, delivery: Delivery, lease: Lease, started: float) -> None:
        self.delivery = delivery
        self.lease = lease
        # The timeout counts from the second of these, which a runner may put off while it gets ready.
        self.started = self.timed_from = started
        self.is_finished = False
        self.stop_reason: StopReason | None = None
        self.stopped = self.lost = 0.0
        self.on_stop: Callable[[], object] | None = None
        self.on_renew: Callable[[], None] | None = None
        self.log: AttemptLog | None = None

    @property
    def about(self) -> dict[str, object]:
        """The `extra` of the executor's own log lines about this attempt."""
        return {"job_id": self.delivery.id, "type": self.delivery.body["type"], "attempt": self.delivery.attempt}

    def log_of(self, job: object = None) -> AttemptLog | None:
        if self.is_finished:
            return None
        if self.log is None:
            with _first_line:
                self.log = self.log or AttemptLog(self.lease.store.settings.max_log_bytes)
            self.lease.on_first_line(self)
        return self.log

    def make_job(self, state: Any) -> Job:
        delivery, queue = self.delivery, self.lease.queue
        body = delivery.body
        return Job(
            delivery.id,
            body["type"],
            queue.tenant,
            queue.name,
            body.get("payload"),
            delivery.attempt,
            body.get("key"),
            body.get("schedule"),
            delivery.scheduled_ms,
            delivery.idempotency_key,
            state,
            self,
            None,
            body,
        )

    def stop(self, reason: StopReason) -> None:
        """Tell the work to stop. The first reason decides the outcome, whatever the work then returns."""
        if self.stop_reason is None and not self.is_finished:
            self.stopped, self.stop_reason = time.monotonic(), reason
            if (on_stop := self.on_stop) is not None:
                on_stop()

    def lose_lease(self) -> None:
        """Act on word from Redis that the job is no longer this attempt's."""
        self.lost = self.lost or time.monotonic()
        self.stop("lease")

    @property
    def must_end_by(self) -> float:
        """When the work must be over, by `time.monotonic`. A job with no key may run on while Redis is out of reach."""
        terms = self.lease.terms
        if self.lost:
            return self.lost + terms.stopping_seconds
        return math.inf if terms.keyless_seconds and not self.delivery.holds_key else self.lease.renewed + terms.seconds

    def succeed(self, result: Any = None) -> None:
        if result is None or self.stop_reason:
            return self._finish(True)
        try:
            self._finish(outcomes.completed(encode_result(result, "the result", self.lease.store.settings)))
        except Exception as error:
            cause = error if isinstance(error, InvalidInput) else InvalidInput(f"encoding its result raised {error!r}")
            self.fail(outcomes.unrecordable_result(cause).message, give_up=True)

    def suspend(self, suspension: Suspended) -> None:
        self._finish(outcomes.suspended([wait.field for wait in suspension.waits], str(suspension)))

    def fail(self, error: str, **details: Any) -> None:
        """`details` are the keyword arguments of `outcomes.failed`."""
        self._finish(outcomes.failed(self.delivery.body, self.delivery.retry_count, error, **details), details)

    def fail_with(self, error: BaseException) -> None:
        try:
            message, details = describe_failure(error)
            self.fail(message, **details)
        except Exception:
            # However odd the exception, the attempt must end, or it would keep its slot and key.
            self.fail(type(error).__name__)

    def abandon(self) -> None:
        """Record the outcome of work that was told to stop and has not. The process must end straight after."""
        self._finish(True)

    @property
    def stopping(self) -> bool:
        return self.stop_reason is not None

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return self.lease.loop

    async def read_step(self, name: str) -> tuple[bool, Any]:
        # Shielded, because redis-py can swallow a cancellation that meets its reply.
        recorded = await asyncio.shield(self._step(name, None))
        return recorded is not None, orjson.loads(recorded or b"null")

    async def record_step(self, name: str, result: Any) -> Any:
        encoded = encode_result(result, "its result", self.lease.store.settings)
        # Shielded: work that has been done must be recorded even if the attempt is timing out.
        recording = asyncio.ensure_future(self._step(name, encoded))
        try:
            recorded = await asyncio.shield(recording)
        except asyncio.CancelledError:
            await asyncio.wait(
                [recording], timeout=max(0, self.lease.renewed + self.lease.terms.seconds - time.monotonic())
            )
            raise
        return orjson.loads(recorded or b"null")

    async def look_at_wait(self, wait: Wait) -> tuple[bool, Any]:
        return await persist("beginning a wait", lambda: waiting.look_at_wait(self, wait))

    async def read_record(self) -> JobRecord:
        lease, id = self.lease, self.delivery.id
        job = await persist("reading a job", lambda: lease.store.jobs.get(lease.queue.tenant, id, entries=WHOLE_LOG))
        return JobRecord(as_datetime(created_ms(id)), job.state.rules.priority, attempts_of(job))

    async def _step(self, name: str, result: bytes | None) -> bytes | None:
        lease, id = self.lease, self.delivery.id
        return await persist(
            "recording a step", lambda: lease.store.attempts.step(lease.shard, id, lease.id, name, result)
        )

    def _finish(self, outcome: Outcome, details: dict[str, Any] | None = None) -> None:
        if not self.is_finished:
            self.is_finished, self.on_stop, self.on_renew = True, None, None
            self.lease.on_finish(self, outcome if self.stop_reason is None else self._stopped_outcome(details or {}))

    def _stopped_outcome(self, details: dict[str, Any]) -> Outcome:
        delivery = self.delivery
        if self.stop_reason == "timeout":
            error = f"timed out after {delivery.timeout_seconds:g} s"
            evidence = {name: details.get(name) for name in ("traceback", "output")}
            return outcomes.failed(delivery.body, delivery.retry_count, error, **evidence)  # type: ignore[arg-type]
        if self.stop_reason == "lease":
            return outcomes.interrupted("lost", "its executor could not renew the lease, and stopped the work")
        if self.stop_reason == "outage":
            return outcomes.interrupted("released", "its executor could not reach Redis")
        if self.stop_reason == "drain":
            return outcomes.interrupted("released", "its executor shut down")
        return outcomes.interrupted("stopped", "it was cancelled")
