"""The services that fell silent without shutting down, and the jobs that they were running."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tickwheel.errors import Unavailable
from tickwheel.insights import LostJob, LostService
from tickwheel.internal.model.fields import DEFAULT_TENANT, as_datetime
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import ROLES
from tickwheel.internal.store.events.counters import lost_job_counters
from tickwheel.internal.store.jobs.state import unpack_state
from tickwheel_planner.job_views import status_of_state

_MOST_SERVICES, _MOST_JOBS = 10, 20
# By then the usual leases have run out, so the search through all running jobs is no longer worth its cost.
_LEASED_MS = 120_000


def serves(executor: Mapping[str, Any], tenant: str) -> bool:
    return bool({tenant, "*"} & set(executor["tenants"]))


async def find_lost_services(store: Store, tenant: str | None) -> list[LostService]:
    """Return the latest. A tenant is told only of its executors, and of its own jobs on them."""
    lost = [
        (role, id, info)
        for role in (("executor",) if tenant else ROLES)
        for id, info in (await store.members.lost(role)).items()
        if tenant is None or serves(info, tenant)
    ]
    lost.sort(key=lambda each: -each[2]["seen_ms"])
    return await asyncio.gather(*(_describe(store, tenant, *each) for each in lost[:_MOST_SERVICES]))


async def _describe(store: Store, tenant: str | None, role: str, id: str, info: Mapping[str, Any]) -> LostService:
    seen, now_ms = as_datetime(info["seen_ms"]), store.clock.now()
    service = LostService(id=id, role=role, hostname=info["hostname"], last_heartbeat=seen, job_count=0, jobs=[])
    if role != "executor":
        return service
    with suppress(Unavailable):  # a shard that is away is a problem of its own
        ids = await _job_ids(store, id, may_hold_leases=now_ms - info["seen_ms"] < _LEASED_MS)
        for job_id, packed in sorted((await store.jobs.read_states(ids)).items()):
            owner = split_queue_id((state := unpack_state(packed)).queue_id)[0]
            service.job_count += tenant in (None, owner)
            if owner == (tenant or DEFAULT_TENANT) and len(service.jobs) < _MOST_JOBS:
                service.jobs.append(LostJob(id=job_id, type=state.type, status=status_of_state(state, now_ms)))
    return service


async def _job_ids(store: Store, executor: str, may_hold_leases: bool) -> set[str]:
    """Return the jobs that it still holds, and those that have been taken from it."""
    found: set[str] = set()
    for shard in store.shards.all if may_hold_leases else ():
        async for ids, _ in store.attempts.leased_to(shard, executor):
            found.update(ids)
    [taken] = await store.outbox.read_counters([lost_job_counters(executor)])
    return found | taken.keys()
