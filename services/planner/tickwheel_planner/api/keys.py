"""Who holds each key, since when, and who waits."""

import asyncio
import math
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import Query

from tickwheel.errors import NotFound
from tickwheel.internal.model.fields import Name, as_datetime
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.queries.listing import Position
from tickwheel.replies import KeyHolder, KeyInfo, KeyWaiter
from tickwheel_planner.api.name_search import NameText, name_matcher
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.job_views import status_of

route = Routes("Keys")
_WAITERS_IN_A_LIST = 10


@route("GET", "/keys", "read")
async def list_keys(
    call: Call, page: Paging, q: NameText = None, sort: Literal["name", "most_waiting", "longest_held"] = "name"
) -> list[KeyInfo]:
    """The keys that are held now, each with its first ten waiters. `X-Total-Count` says how many match."""
    held = list(filter(name_matcher(q), await call.store.keys.held(call.tenant)))
    page.note_total(len(held))

    async def by_name() -> AsyncIterator[Position]:
        for name in held:
            if page.after is None or name > page.after.id:
                yield Position(0, name)

    async def read(names: list[str]) -> dict[str, KeyInfo]:
        infos = await asyncio.gather(*(_info(call, name, _WAITERS_IN_A_LIST) for name in names))
        return {info.key: info for info in infos if info.holders or info.waiter_count}

    if sort == "name":
        return await page.fill(by_name(), read)
    state_of = await call.store.keys.read_without_waiters(call.tenant, held)
    if sort == "most_waiting":
        held.sort(key=lambda name: -state_of[name].waiter_count)
    else:
        held.sort(key=lambda name: min(state_of[name].holders.values(), default=math.inf))
    return await page.fill(page.ranked(held), read)


@route("GET", "/keys/{key}", "read")
async def get_key(
    call: Call,
    key: Name,
    limit: Annotated[int, Query(ge=1, le=1000, description="How many waiters to list.")] = 100,
    offset: Annotated[int, Query(ge=0, le=2**31, description="How many waiters to pass over first.")] = 0,
) -> KeyInfo:
    """A key exists only while it is in use, so a free one is 404."""
    info = await _info(call, key, limit, offset)
    if not info.holders and not info.waiter_count:
        raise NotFound(f"the key {key!r} is free: no job holds it or waits for it")
    return info


async def _info(call: Call, key: str, waiters: int, skip: int = 0) -> KeyInfo:
    state = await call.store.keys.read(call.tenant, key, waiters, skip)
    jobs = await call.store.jobs.read(call.tenant, [*state.holders, *state.waiters], entries=1, brief=True)
    holders = [
        KeyHolder(
            job_id=id,
            type=job.state.type,
            status=status_of(job, call.store.clock.now()),
            worker=job.state.worker if job.state.status == states.PROCESSING else None,
            since=as_datetime(since_ms),
            schedule=job.state.rules.schedule_name or None,
        )
        for id, since_ms in state.holders.items()
        if (job := jobs.get(id))
    ]
    waiting = [
        KeyWaiter(
            job_id=id,
            type=job.state.type,
            since=as_datetime(job.state.due_ms),
            schedule=job.state.rules.schedule_name or None,
        )
        for id in state.waiters
        if (job := jobs.get(id))
    ]
    return KeyInfo(key=key, holders=holders, waiters=waiting, waiter_count=state.waiter_count)
