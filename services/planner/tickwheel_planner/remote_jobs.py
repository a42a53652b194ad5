"""The jobs of HTTP and gRPC workers. They are claimed, renewed and finished by the same transitions as executors'."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tickwheel.errors import InvalidInput, LeaseLost, TickwheelError, Unavailable
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.job_spec import DEFAULT_TIMEOUT_SECONDS
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.values import encode_value
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import new_lease_id, shard_of
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.jobs.stored_jobs import StoredJob, batches_by_shard, no_such_job
from tickwheel_planner.long_poll import MOST_BYTES, LongPoll
from tickwheel_planner.remote_workers import RemoteWorkers
from tickwheel_planner.worker_requests import Claim, Completion, Failure, FinalFailure, Holder, Renewal

LEASE_SECONDS = 30
_NO_TIMEOUT_SECONDS = 86_400

Report = Completion | Failure
# This is a job's id and the id of a lease on it.
AttemptId = tuple[str, str]


class Lease(NamedTuple):
    id: str
    ends_ms: int


class Watched(NamedTuple):
    """An attempt that a stream holds. `job` is as it was claimed, which saves reading it to record a completion."""

    job: StoredJob
    on_report: Callable[[AttemptId], None]


class RemoteJobs:
    def __init__(self, store: Store, long_poll: LongPoll, workers: RemoteWorkers) -> None:
        self._store = store
        self._long_poll = long_poll
        self._workers = workers
        self.watched: dict[AttemptId, Watched] = {}

    async def claim(
        self, tenant: str, claim: Claim, has_left: Callable[[], Awaitable[bool]], most_bytes: int = MOST_BYTES
    ) -> tuple[Lease, list[Delivery]]:
        queue_id, lease_id = queue_id_of(tenant, claim.queue_name), new_lease_id()
        claimer = Claimer(claim.worker_id, (claim.lease_duration_secs or LEASE_SECONDS) * 1000)
        jobs = await self._long_poll.claim(
            queue_id, claimer, lease_id, claim.limit or 1, claim.wait_seconds or 0, has_left, most_bytes
        )
        lease = Lease(lease_id, int(self._store.clock.now()) + claimer.lease_ms)
        await asyncio.gather(*(self._add_results(each, lease_id) for each in jobs if "results_from" in each.body))
        return lease, [each for each in jobs if "results" in each.body or "results_from" not in each.body]

    async def renew(self, tenant: str, id: str, renewal: Renewal) -> int:
        """Extend a lease, and return its new end. Raises `LeaseLost` once the worker must stop."""
        store = self._store
        job = await store.jobs.get(tenant, id, entries=1)
        # The worker is not yet known to have stopped, so the job keeps its key until it reports or the lease runs out.
        if _holds(renewal, job) and job.state.flags & states.STOP:
            raise LeaseLost(f"job {id} has been cancelled; stop working on it")
        if timeout := self._timeout_failure(job, renewal):
            await store.attempts.time_out(shard_of(id), id, renewal.lease_id, timeout)
            raise LeaseLost(f"job {id} has timed out; stop working on it")
        lease_ms, now_ms = (renewal.lease_duration_secs or LEASE_SECONDS) * 1000, int(store.clock.now())
        if await store.attempts.renew(shard_of(id), [id], [renewal.lease_id], lease_ms):
            raise _lost(id)
        await self._workers.note_alive(tenant, job.state.worker, {})
        return now_ms + lease_ms

    async def report(self, tenant: str, id: str, report: Report) -> None:
        if refusals := await self.report_many(tenant, {id: report}):
            raise refusals.pop(id)

    async def report_many(self, tenant: str, reports: Mapping[str, Report]) -> dict[str, TickwheelError]:
        """Record how attempts ended, with one write for each shard. Returns the refusals, by job id."""
        refusals: dict[str, TickwheelError] = {}

        async def report_on(shard: int, ids: list[str]) -> None:
            try:
                refusals.update(await self._report_on(shard, tenant, {id: reports[id] for id in ids}))
            except TickwheelError as error:
                refusals.update(dict.fromkeys(ids, error))

        batches = batches_by_shard(reports, self._store.shards.count)
        await asyncio.gather(*(report_on(*batch) for batch in batches))
        return refusals | {id: no_such_job(id) for id in set(reports).difference(*(ids for _, ids in batches))}

    async def hand_back(self, attempts: Mapping[str, str], why: str) -> None:
        """Release jobs that never reached their worker. `attempts` has each one's lease id."""
        outcome = outcomes.interrupted("released", why)
        for shard, ids in batches_by_shard(attempts, self._store.shards.count):
            with suppress(TickwheelError):  # their leases then run out
                await self._store.attempts.finish(shard, ids, [attempts[id] for id in ids], [outcome] * len(ids))

    async def _report_on(self, shard: int, tenant: str, reports: Mapping[str, Report]) -> dict[str, TickwheelError]:
        jobs = await self._jobs_of(tenant, reports)
        refusals: dict[str, TickwheelError] = {}
        decided: dict[str, Outcome] = {}
        for id, report in reports.items():
            if (job := jobs.get(id)) is None:
                refusals[id] = no_such_job(id)
            elif timeout := self._timeout_failure(job, report):
                decided[id] = timeout
                if isinstance(report, Completion):
                    refusals[id] = LeaseLost(f"job {id} timed out before it completed, so the attempt has failed")
            else:
                try:
                    decided[id] = self._outcome_of(job, report)
                except (InvalidInput, LeaseLost) as error:
                    refusals[id] = error.with_traceback(None)
        if not decided:
            return refusals
        ids, leases = list(decided), [reports[id].lease_id for id in decided]
        unrecorded = await self._store.attempts.finish(shard, ids, leases, list(decided.values()))
        for attempt in zip(ids, leases, strict=True):
            if watched := self.watched.get(attempt):
                watched.on_report(attempt)
        for place, why in unrecorded.items():
            id = ids[place]
            if why == "lost" or (isinstance(reports[id], Completion) and not await self._has_completed(tenant, id)):
                refusals[id] = _lost(id)
        return refusals

    async def _jobs_of(self, tenant: str, reports: Mapping[str, Report]) -> dict[str, StoredJob]:
        jobs = {
            id: watched.job
            for id, report in reports.items()
            if isinstance(report, Completion)
            and (watched := self.watched.get((id, report.lease_id)))
            and watched.job.state.queue_id.startswith(f"{tenant}/")
            and not self._timeout_failure(watched.job, report)
        }
        if unknown := [id for id in reports if id not in jobs]:
            jobs |= await self._store.jobs.read(tenant, unknown, entries=1)
        return jobs

    def _outcome_of(self, job: StoredJob, report: Report) -> Outcome:
        if isinstance(report, Completion):
            result = report.result
            return outcomes.completed(None if result is None else encode_value(result, "result", self._store.settings))
        if job.state.status == states.COMPLETED:
            raise LeaseLost(f"job {job.id} has already completed")
        return outcomes.failed(job.body, job.state.retries, report.error, give_up=isinstance(report, FinalFailure))

    def _timeout_failure(self, job: StoredJob, holder: Holder) -> Outcome | None:
        """Return the outcome of the holder's attempt, if that has passed its timeout."""
        timeout = job.body.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)
        if _holds(holder, job) and 0 < timeout * 1000 < self._store.clock.now() - job.state.started_ms:
            return outcomes.failed(job.body, job.state.retries, f"timed out after {timeout:g} s")
        return None

    async def _has_completed(self, tenant: str, id: str) -> bool:
        job = (await self._store.jobs.read(tenant, [id], entries=1, brief=True)).get(id)
        return job is not None and job.state.status == states.COMPLETED

    async def _add_results(self, delivery: Delivery, lease_id: str) -> None:
        """Give a claimed job its dependencies' results, or else end its attempt."""
        try:
            delivery.body["results"] = await self._store.dependencies.results_for(delivery.id, delivery.body)
        except Unavailable:
            await self.hand_back({delivery.id: lease_id}, "its dependencies' results could not be reached")
        except InvalidInput as error:
            outcome = outcomes.failed(delivery.body, delivery.retry_count, error.message, give_up=True)
            with suppress(Unavailable):  # its lease then runs out
                await self._store.attempts.finish(shard_of(delivery.id), [delivery.id], [lease_id], [outcome])


def whole_timeout(body: Mapping[str, Any]) -> int:
    """Return a job's timeout as workers are told it. Some would take 0 to mean no time at all."""
    seconds: float = body.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)
    return math.ceil(seconds) or _NO_TIMEOUT_SECONDS


def _holds(holder: Holder, job: StoredJob) -> bool:
    return job.state.status == states.PROCESSING and job.state.lease_id == holder.lease_id


def _lost(id: str) -> LeaseLost:
    return LeaseLost(f"this lease no longer holds job {id}; stop working on it")
