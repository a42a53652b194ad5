"""Who holds each key, since when, and who waits."""

import asyncio
from collections.abc import AsyncIterator

from tickwheel.errors import NotFound
from tickwheel.internal.model.fields import Name, as_datetime
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.queries.listing import Position
from tickwheel.replies import KeyHolder, KeyInfo, KeyWaiter
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.job_views import status_of

route = Routes("Keys")
_WAITERS_IN_A_LIST = 10


@route("GET", "/keys", "read")
async def list_keys(call: Call, page: Paging) -> list[KeyInfo]:
    """The keys that are held now, by name, each with its first ten waiters."""

    async def positions() -> AsyncIterator[Position]:
        for name in await call.store.keys.held(call.tenant):
            if page.after is None or name > page.after.id:
                yield Position(0, name)

    async def read(names: list[str]) -> dict[str, KeyInfo]:
        infos = await asyncio.gather(*(_info(call, name, _WAITERS_IN_A_LIST) for name in names))
        return {info.key: info for info in infos if info.holders or info.waiter_count}

    return await page.fill(positions(), read)


@route("GET", "/keys/{key}", "read")
async def get_key(call: Call, key: Name) -> KeyInfo:
    """A key exists only while it is in use, so a free one is 404."""
    info = await _info(call, key, 100)
    if not info.holders and not info.waiter_count:
        raise NotFound(f"the key {key!r} is free: no job holds it or waits for it")
    return info


async def _info(call: Call, key: str, waiters: int) -> KeyInfo:
    state = await call.store.keys.read(call.tenant, key, waiters)
    jobs = await call.store.jobs.read(call.tenant, [*state.holders, *state.waiters], entries=1, brief=True)
    holders = [
        KeyHolder(
            job_id=id,
            type=job.state.type,
            status=status_of(job, call.store.clock.now()),
            worker=job.state.worker if job.state.status == states.PROCESSING else None,
            since=as_datetime(since_ms),
        )
        for id, since_ms in state.holders.items()
        if (job := jobs.get(id))
    ]
    waiting = [
        KeyWaiter(job_id=id, type=job.state.type, since=as_datetime(job.state.due_ms))
        for id in state.waiters
        if (job := jobs.get(id))
    ]
    return KeyInfo(key=key, holders=holders, waiters=waiting, waiter_count=state.waiter_count)
