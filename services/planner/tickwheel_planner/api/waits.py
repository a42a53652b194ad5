"""A job's steps and waits, and signals."""

from typing import Annotated, Any

from fastapi import Path
from pydantic import Field

from tickwheel.internal.model.values import encode_value
from tickwheel.replies import Signalled, StepInfo
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.paging import next_positions
from tickwheel_planner.api.routing import Body, Call, Routes
from tickwheel_planner.job_search import JobFilter, JobSearch
from tickwheel_planner.workflow_views import steps_of

route = Routes("Workflows")
_SEARCHED_AT_ONCE = 2000
SignalName = Annotated[str, Path(min_length=1, max_length=255)]


class Signal(Body):
    value: Any = Field(None, description="What `job.wait_for` returns. Null or nothing arrives as true.")


@route("GET", "/jobs/{id}/steps", "read")
async def get_job_steps(call: Call, id: str) -> list[StepInfo]:
    """The job's recorded steps, its waits, and the signals that it has yet to ask for.

    A completed job keeps no results, and its steps' names only if there are at most 100.
    """
    return await steps_of(call.store, await anywhere.get_job(call.store, call.tenant, id, entries=1))


@route("POST", "/jobs/{id}/signals/{name}", "write", body=Signal)
async def signal_job(call: Call, id: str, name: SignalName) -> Signalled:
    """A signal that comes early is kept. Of a job's signals with one name, only the first counts."""
    is_new = await call.store.waits.signal(call.tenant, id, name, await _value(call), call.caller.key_id)
    return Signalled(job_ids=[id], created=is_new)


@route("POST", "/keys/{key}/signals/{name}", "write", body=Signal)
async def signal_key(call: Call, key: str, name: SignalName) -> Signalled:
    """Signal each unfinished job of a key. There may be none."""
    value, ids = await _value(call), []
    search = JobSearch(
        call.store, call.tenant, JobFilter(await call.queue_ids(), ("scheduled", "pending", "processing"), key=key)
    )
    positions = await search.positions(None, ascending=True)
    while batch := await next_positions(positions, _SEARCHED_AT_ONCE):
        unfinished = await search.matching([position.id for position in batch])
        ids += await call.store.waits.signal_many(call.tenant, unfinished, name, value, call.caller.key_id)
    return Signalled(job_ids=ids)


async def _value(call: Call) -> bytes:
    value = (await call.read(Signal)).value
    return encode_value(True if value is None else value, "value", call.store.settings)
