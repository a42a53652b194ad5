"""What a new job must pass on its way in, whether over HTTP or Kafka."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tickwheel.errors import Conflict, InvalidInput, RateLimited, TickwheelError, Unavailable
from tickwheel.internal.model.fields import DEFAULT_QUEUE
from tickwheel.internal.model.job_spec import ordered_key_of, validate_job
from tickwheel.internal.model.problems import without_frames
from tickwheel.internal.model.queue_ids import queue_id_of, split_queue_id
from tickwheel.internal.model.temporary import TEMPORARY
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.tables import Row
from tickwheel.internal.store.cluster.ttl_cache import TtlCache
from tickwheel.internal.store.jobs.new_job import NewJob, apply_queue_settings, new_job
from tickwheel.internal.store.jobs.stored_jobs import no_such_job
from tickwheel.internal.store.queries.listing import add_counts
from tickwheel.internal.store.webhooks.deliveries import is_delivery_queue
from tickwheel_planner.pace import Pace

_FRESH_SECONDS = 1.0
_COPY_SECONDS = 2.0
_ANY_TYPE = ""
_MOST_WARNINGS = 20


class Admission:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.tenants = TtlCache(store.tenants.get_open, _FRESH_SECONDS)
        self._stored = TtlCache(self._count_stored, _FRESH_SECONDS)
        self._served = TtlCache(self._served_queues, _FRESH_SECONDS)

    async def prepare(
        self, tenant: str, jobs: Iterable[Any], defaults: Mapping[str, Any] | None = None, keeps_order: bool = False
    ) -> list[NewJob | TickwheelError]:
        """Validate each job and make it ready to store, or say why it cannot be. New queues are made.

        With `keeps_order`, a temporary refusal also refuses the later jobs of its key, which would overtake it.
        """
        prepared: list[NewJob | TickwheelError] = []
        settings, queues, pace = self._store.settings, dict[str, Row](), Pace()
        known_parents, waiting_keys = set[str](), dict[str, TickwheelError]()
        for fields in jobs:
            if pace.is_due():
                await pace.rest()  # other requests, and the schedules, get a turn
            try:
                spec = validate_job(fields)
                for name, value in defaults.items() if defaults else ():
                    if spec.get(name) is None:
                        spec[name] = value  # type: ignore[literal-required]
                if waiting_keys and (earlier := waiting_keys.get(ordered_key_of(spec) or "")):
                    prepared.append(type(earlier)(f"it waits for an earlier job of its key: {earlier.message}"))
                    continue
                if parent_id := spec.get("parent_job_id"):
                    await self._check_parent(tenant, parent_id, known_parents)
                queue_name = spec.get("queue_name") or DEFAULT_QUEUE
                if (queue := queues.get(queue_name)) is None:
                    # A job that is refused must make no queue.
                    await self._check_format(new_job(tenant, spec, settings))
                    queue = queues[queue_name] = await self._store.queues.ensure(queue_id_of(tenant, queue_name))
                if queue["version"]:  # a queue has version 0 until its settings are first changed
                    apply_queue_settings(spec, queue, queue_name)
                if (job := new_job(tenant, spec, settings)).needs_format_2:
                    await self._check_format(job)
                prepared.append(job)
            except (InvalidInput, Conflict) as error:
                prepared.append(without_frames(error))
                if keeps_order and isinstance(error, TEMPORARY) and (key := ordered_key_of(spec)):
                    waiting_keys[key] = error
        return prepared

    async def check_quotas(self, tenant: str, jobs: int) -> None:
        """Count jobs against the tenant's quotas. Several planners can together overshoot by a second's worth."""
        quotas = await self.tenants.get(tenant)
        stored = None
        if (most := quotas.get("max_stored_jobs")) is not None:
            stored = await self._stored.get(tenant)
            if stored[0] + jobs > most:
                raise _over_cap(stored[0], jobs, most)
            stored[0] += jobs
        limit = quotas.get("max_submit_rate")
        if limit and (wait_ms := await self._store.tenants.take_submits(tenant, limit, jobs)):
            if stored:
                stored[0] -= jobs
            error = RateLimited(f"the tenant is over its max_submit_rate of {limit:,} jobs a second")
            error.retry_after = math.ceil(wait_ms / 1000)
            raise error

    async def admit_some(self, tenant: str, jobs: int) -> tuple[int, RateLimited | None]:
        """Return how many jobs fit under the tenant's cap on stored jobs, and the refusal for any others."""
        if (most := (await self.tenants.get(tenant)).get("max_stored_jobs")) is None:
            return jobs, None
        stored = await self._stored.get(tenant)
        if stored[0] + jobs > most:
            # The jobs are counted afresh. Nobody will send these again, so an estimate that may include failed writes
            # is not enough to refuse them.
            self._stored.forget(tenant)
            stored = await self._stored.get(tenant)
        admitted = max(0, min(jobs, most - stored[0]))
        stored[0] += admitted
        return admitted, _over_cap(stored[0], 1, most) if admitted < jobs else None

    async def warnings(self, tenant: str, work: Iterable[tuple[str, str]]) -> list[str]:
        """Return a warning for each of these queues and types that nothing would run."""
        try:
            served, warnings = await self._served.get(tenant), []
        except Unavailable:
            if not self._store.shards.is_cluster:
                raise
            return []  # the jobs' own shards may well answer
        for queue_id, type in sorted(set(work)):
            queue = split_queue_id(queue_id)[1]
            if queue not in served:
                warnings.append(f"nothing serves the queue {queue!r}, so its jobs will wait; start an executor for it")
            elif not served[queue] & {type, _ANY_TYPE}:
                warnings.append(f"no executor of the queue {queue!r} knows the type {type!r}, so its jobs will wait")
        return list(dict.fromkeys(warnings))[:_MOST_WARNINGS]

    async def keep_copies(self) -> float:
        """Copy what every submit needs, so that a Cluster's other primaries take jobs while the first is away."""
        with suppress(Unavailable):
            await self._store.tenants.keep_copy()
            await self._store.queues.keep_copy()
        return on_beat(_COPY_SECONDS)

    def note_worker(self, tenant: str) -> None:
        self._served.forget(tenant)

    async def _check_parent(self, tenant: str, id: str, known: set[str]) -> None:
        if id in known:
            return
        if not await self._store.dependencies.states_of(tenant, [id]):
            raise InvalidInput(f"parent_job_id: {no_such_job(id)}")
        await self._store.dependencies.mark_awaited([id])
        known.add(id)

    async def _check_format(self, job: NewJob) -> None:
        if job.needs_format_2:
            await self._store.format.require(job.needs_format_2)

    async def _count_stored(self, tenant: str) -> list[int]:
        """Count unfinished jobs.

        The count is in a list, so that admitted jobs can be added to it while it is cached.
        """
        # Deliveries that pile up for a dead endpoint must keep out no job.
        queue_ids = [id for id in await self._store.queues.of_tenant(tenant) if not is_delivery_queue(id)]
        return [add_counts((await self._store.listing.count(queue_ids, partial=True)).values()).unfinished]

    async def _served_queues(self, tenant: str) -> dict[str, set[str]]:
        """Return the types that can run on each queue. An HTTP worker takes any."""
        served = defaultdict(set)
        for info in (await self._store.members.serving(tenant)).values():
            for queue in info["queues"]:
                served[queue].update(info.get("types", [_ANY_TYPE]))
        return dict(served)


def _over_cap(stored: int, jobs: int, most: int) -> RateLimited:
    message = f"the tenant has {stored:,} unfinished jobs, and {jobs:,} more would pass its max_stored_jobs of {most:,}"
    return RateLimited(message, code="QUOTA_EXCEEDED")
