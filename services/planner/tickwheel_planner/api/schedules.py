"""Creating, reading, editing, pausing and deleting one schedule."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Annotated, Any, TypeVar

from fastapi import Query, Response
from pydantic import Field, create_model

from tickwheel.errors import Conflict, InvalidInput, TickwheelError, Unavailable
from tickwheel.internal.model.fields import Name, TimeMs
from tickwheel.internal.store.schedules.change import Change, dropped_warnings
from tickwheel.internal.store.schedules.edits import Declared
from tickwheel.internal.store.schedules.stored_schedule import StoredSchedule
from tickwheel.internal.timing import Timing, jitter_ms, preview
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, encode_spec, validate_schedule
from tickwheel.replies import Preview, ScheduleInfo
from tickwheel_planner.api.routing import Body, Call, Routes
from tickwheel_planner.declarers import deletion_warnings, edit_warnings
from tickwheel_planner.schedule_views import coming_runs, dropped_view, schedule_info

route = Routes("Schedules")
Result = TypeVar("Result")
_MOST_TRIES = 20
_PREVIEWED = 5
_SeenAt = Annotated[TimeMs | None, Query(description="Answer 409 unless this is still the schedule's updated_at.")]

_optional_fields: dict[str, Any] = {
    name: (field.rebuild_annotation() | None, None) for name, field in ScheduleSpec.model_fields.items()
}
SchedulePatch = create_model(
    "SchedulePatch", __base__=Body, __doc__="The fields to change. Null restores a default.", **_optional_fields
)


class PreviewRequest(Timing):
    name: Name | None = Field(None, description="The schedule's name, from which its jitter follows.")
    after: TimeMs | None = None
    count: Annotated[int, Field(strict=True, ge=1, le=100)] = _PREVIEWED


@route("POST", "/schedules/preview", "read", body=PreviewRequest)
async def preview_schedule(call: Call) -> Preview:
    """Say when a schedule would run. Nothing is stored."""
    request = await call.read(PreviewRequest)
    after_ms = request.after or int(call.store.clock.now())
    # Finding rare times on a calendar can take long enough to hold up other requests.
    if request.name is None:
        return await asyncio.to_thread(preview, request, after_ms, request.count)
    offset_ms = jitter_ms(call.tenant, request.name, request.jitter_seconds)
    return await asyncio.to_thread(coming_runs, request, after_ms, request.count, after_ms, offset_ms)


@route("POST", "/schedules/{id}/preview", "read", body=SchedulePatch)
async def preview_edit(call: Call, id: str) -> Preview:
    """Say when the schedule would run after this edit. Nothing is stored."""
    changes, stored = await _read_changes(call), await call.store.schedules.get(call.tenant, id)
    spec, now_ms = _patched(stored.spec, changes), int(call.store.clock.now())
    plan = Change(call.tenant, stored.id, stored, spec, encode_spec(spec, call.store.settings), now_ms).new.plan
    return await asyncio.to_thread(coming_runs, spec, now_ms, _PREVIEWED, plan.created_ms, plan.jitter_ms)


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


@route("GET", "/schedules/{id}", "read")
async def get_schedule(call: Call, id: str) -> ScheduleInfo:
    """Here and below, `id` may also be the schedule's name."""
    return await _info(call, id)


@route("PUT", "/schedules/{id}", "write", body=SchedulePatch)
async def edit_schedule(call: Call, id: str, if_updated_at: _SeenAt = None) -> ScheduleInfo:
    """A run that is due and has not started gets the new payload, type and queue, or is listed in `dropped_runs`.

    With a new `name`, the schedule keeps its id, key, history and times.
    """
    changes = await _read_changes(call)

    def patch(stored: StoredSchedule) -> ScheduleSpec:
        if if_updated_at not in (None, stored.plan.updated_ms):
            raise Conflict("the schedule has been changed since it was read, so this edit was not made; try again")
        return _patched(stored.spec, changes)

    edit, before, spec = await _edit(call, id, patch)
    warnings = [] if edit.action == "unchanged" else await edit_warnings(call.store, before, spec)
    if spec.name != before.spec.name == spec.key:
        warnings.append(
            f"{spec.name!r} keeps the key {spec.key!r}, which a new schedule named {spec.key!r} would share"
        )
    return await _edited_info(call, edit, warnings + await warnings_for(call, [spec]))


@route("POST", "/schedules/{id}/pause", "write")
async def pause_schedule(call: Call, id: str) -> ScheduleInfo:
    """Runs that have not started are cancelled, and listed in `dropped_runs`."""
    edit, _, _ = await _edit(call, id, lambda stored: stored.spec, paused=True)
    return await _edited_info(call, edit, [])


@route("POST", "/schedules/{id}/resume", "write")
async def resume_schedule(call: Call, id: str) -> ScheduleInfo:
    """Nothing from the pause is made up."""
    edit, _, _ = await _edit(call, id, lambda stored: stored.spec, paused=False)
    return await _info(call, edit.id)


@route("DELETE", "/schedules/{id}", "write", status_code=204)
async def delete_schedule(call: Call, response: Response, id: str) -> None:
    """The reply has no body, so any warnings are a JSON array in the header `X-Warnings`."""
    deleted = await call.store.schedule_edits.delete(call.tenant, id, call.caller.key_id)
    if deleted and (warnings := await deletion_warnings(call.store, deleted)):
        response.headers["X-Warnings"] = json.dumps(warnings)  # unlike orjson, this writes only ASCII


async def warnings_for(call: Call, specs: Iterable[ScheduleSpec]) -> list[str]:
    specs = list(specs)
    about_timing = dict.fromkeys(warning for spec in specs for warning in spec.warnings())
    return [
        *about_timing,
        *await call.context.admission.warnings(
            call.tenant, ((call.queue_id(queue), type) for spec in specs for queue, type in spec.work)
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


async def _read_changes(call: Call) -> dict[str, Any]:
    if not isinstance(changes := await call.read_json(), dict):
        raise InvalidInput("the body must be a JSON object of the fields to change")
    return changes


async def _info(call: Call, id: str, warnings: list[str] | None = None) -> ScheduleInfo:
    return schedule_info(await call.store.schedules.get(call.tenant, id), call.store.clock.now(), warnings)


async def _edited_info(call: Call, edit: Declared, warnings: list[str]) -> ScheduleInfo:
    info = await _info(call, edit.id)
    info.dropped_runs, info.warnings = dropped_view(edit.dropped), dropped_warnings(info.name, edit.dropped) + warnings
    return info


async def _edit(
    call: Call, id: str, change: Callable[[StoredSchedule], ScheduleSpec], paused: bool | None = None
) -> tuple[Declared, StoredSchedule, ScheduleSpec]:
    async def edit(stored: StoredSchedule) -> tuple[Declared, StoredSchedule, ScheduleSpec] | None:
        spec = change(stored)
        done = await call.store.schedule_edits.edit(call.tenant, stored, spec, call.caller.key_id, paused=paused)
        return (done, stored, spec) if done else None

    return await on_latest(call, id, edit, durably=True)


def _patched(stored: ScheduleSpec, changes: dict[str, Any]) -> ScheduleSpec:
    name = stored.name if changes.get("name") is None else changes["name"]
    fields = stored.stored_fields()
    # A new timing of either kind takes the place of the old.
    if changes.get("cron_expression") is not None or changes.get("every_seconds") is not None:
        fields |= {"cron_expression": None, "every_seconds": None}
    if isinstance(expression := changes.get("cron_expression"), str) and "TZ=" in expression.upper():
        fields.pop("timezone", None)
    if "completion_webhook" in changes and changes["completion_webhook"] is None:
        fields.pop("completion_webhook_secret", None)
    fields |= changes | {"name": name}
    if name != stored.name and stored.key is None and fields.get("key") is None:
        fields["key"] = stored.name  # the default key is the name, and a key cannot change
    if name == stored.name and stored.key is None and fields.get("key") == name:
        del fields["key"]  # this is the default key, which replies spell out
    elif fields.get("key") is not None:
        fields.setdefault("overlap", stored.overlap)
    return validate_schedule(fields)
