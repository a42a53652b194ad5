"""Creating, reading, editing, pausing and deleting one schedule."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from fastapi import Response
from pydantic import Field, create_model

from tickwheel.errors import InvalidInput, TickwheelError, Unavailable
from tickwheel.models import ScheduleSpec, validate_schedule
from tickwheel.models.fields import QueueName, TimeMs
from tickwheel.replies import ScheduleInfo
from tickwheel.store.stored_schedule import Damaged, StoredSchedule
from tickwheel.timing import Preview, Timing, preview
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.schedule_views import schedule_info

route = Routes("Schedules")
Result = TypeVar("Result")
_MOST_TRIES = 20

_optional_fields: dict[str, Any] = {
    name: (field.rebuild_annotation() | None, None)
    for name, field in ScheduleSpec.model_fields.items()
    if name != "priority"
}
SchedulePatch = create_model(
    "SchedulePatch", __base__=Body, __doc__="The fields to change. Null restores a default.", **_optional_fields
)


class PreviewRequest(Timing):
    after: TimeMs | None = None
    count: Annotated[int, Field(strict=True, ge=1, le=100)] = 5


@route("POST", "/schedules/preview", "read", body=PreviewRequest)
async def preview_schedule(call: Call) -> Preview:
    """Say when a schedule would run. Nothing is stored."""
    request = await call.read(PreviewRequest)
    # Finding rare times on a calendar can take long enough to hold up other requests.
    return await asyncio.to_thread(preview, request, request.after or int(call.store.clock.now()), request.count)


@route(
    "POST",
    "/schedules",
    "write",
    body=ScheduleSpec,
    status_code=201,
    responses={200: {"model": ScheduleInfo, "description": "The same schedule already exists."}},
)
async def create_schedule(call: Call, response: Response) -> ScheduleInfo:
    spec = validate_schedule(await call.read_json())
    [verdict] = await call.store.schedule_edits.declare(call.tenant, [spec], call.caller.key_id, replace=False)
    if isinstance(verdict, TickwheelError):
        raise verdict
    response.status_code = 201 if verdict.action == "create" else 200
    return await _info(call, verdict.id, await warnings_for(call, [spec]))


@route("GET", "/schedules", "read")
async def list_schedules(
    call: Call, page: Paging, queue_name: QueueName | None = None, is_active: bool | None = None
) -> list[ScheduleInfo]:
    indexes = ["active", "paused"] if is_active is None else ["active" if is_active else "paused"]
    ids, has_more = await call.store.listing.page(await call.lanes(queue_name), indexes, page.offset, page.limit)
    page.note_more(has_more)
    found, infos = await call.store.schedules.read(ids), []
    for id in filter(found.__contains__, ids):
        with suppress(Damaged):  # without a plan it has not even a name; the planner's log has its id
            infos.append(schedule_info(found[id], call.store.clock.now()))
    return infos


@route("GET", "/schedules/{id}", "read")
async def get_schedule(call: Call, id: str) -> ScheduleInfo:
    """Here and below, `id` may also be the schedule's name."""
    return await _info(call, id)


@route("PUT", "/schedules/{id}", "write", body=SchedulePatch)
async def edit_schedule(call: Call, id: str) -> ScheduleInfo:
    changes = await call.read_json()
    if not isinstance(changes, dict):
        raise InvalidInput("the body must be a JSON object of the fields to change")
    id, spec = await _edit(call, id, lambda stored: _patched(stored, changes))
    return await _info(call, id, await warnings_for(call, [spec]))


@route("POST", "/schedules/{id}/pause", "write")
async def pause_schedule(call: Call, id: str) -> ScheduleInfo:
    """Runs that have not started are cancelled."""
    return await _info(call, (await _edit(call, id, lambda stored: stored, paused=True))[0])


@route("POST", "/schedules/{id}/resume", "write")
async def resume_schedule(call: Call, id: str) -> ScheduleInfo:
    """Nothing from the pause is made up."""
    return await _info(call, (await _edit(call, id, lambda stored: stored, paused=False))[0])


@route("DELETE", "/schedules/{id}", "write", status_code=204)
async def delete_schedule(call: Call, id: str) -> None:
    await call.store.schedule_edits.delete(call.tenant, id, call.caller.key_id)


async def warnings_for(call: Call, specs: Iterable[ScheduleSpec]) -> list[str]:
    specs = list(specs)
    about_timing = dict.fromkeys(warning for spec in specs for warning in spec.warnings())
    return [
        *about_timing,
        *await call.context.admission.warnings(
            call.tenant, ((call.lane(spec.queue_name), spec.job_type) for spec in specs)
        ),
    ]


async def on_latest(
    call: Call, id: str, attempt: Callable[[StoredSchedule], Awaitable[Result | None]], *, durably: bool = False
) -> Result:
    """Read a schedule and act on it. `attempt` returns None if it has changed meanwhile, and is given it afresh."""
    for _ in range(_MOST_TRIES):
        if (result := await attempt(await call.store.schedules.get(call.tenant, id, durably=durably))) is not None:
            return result
    raise Unavailable("the schedule keeps being changed by someone else; try again")


async def _info(call: Call, id: str, warnings: list[str] | None = None) -> ScheduleInfo:
    return schedule_info(await call.store.schedules.get(call.tenant, id), call.store.clock.now(), warnings)


async def _edit(
    call: Call, id: str, change: Callable[[ScheduleSpec], ScheduleSpec], paused: bool | None = None
) -> tuple[str, ScheduleSpec]:
    async def edit(stored: StoredSchedule) -> tuple[str, ScheduleSpec] | None:
        spec = change(stored.spec)
        is_done = await call.store.schedule_edits.edit(call.tenant, stored, spec, call.caller.key_id, paused=paused)
        return (stored.id, spec) if is_done else None

    return await on_latest(call, id, edit, durably=True)


def _patched(stored: ScheduleSpec, changes: dict[str, Any]) -> ScheduleSpec:
    if changes.get("name") not in (None, stored.name):
        raise InvalidInput("name: a schedule cannot be renamed; create the new one and delete this")
    fields = stored.stored_fields()
    # A new timing of either kind takes the place of the old.
    if changes.get("cron_expression") is not None or changes.get("every_seconds") is not None:
        fields |= {"cron_expression": None, "every_seconds": None}
    if isinstance(expression := changes.get("cron_expression"), str) and "TZ=" in expression.upper():
        fields.pop("timezone", None)
    fields |= changes | {"name": stored.name}
    if stored.key is None and fields.get("key") == stored.name:
        del fields["key"]  # the default, as a reply spells it out
    elif fields.get("key") is not None:
        fields.setdefault("overlap", stored.overlap)
    return validate_schedule(fields)
