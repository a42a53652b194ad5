"""Declaring many schedules at once."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Response
from pydantic import Field, SkipValidation

from tickwheel.errors import InvalidInput, NotFound, TickwheelError
from tickwheel.internal.model.fields import Name
from tickwheel.internal.model.problems import without_frames
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store.schedules.change import Dropped, changed_fields, check_fires, dropped_warnings
from tickwheel.internal.store.schedules.edits import Declared, check_replaceable
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, encode_spec, validate_schedule
from tickwheel.replies import Applied, FieldChange, ScheduleBulkReply, ScheduleChange
from tickwheel_planner.api.bodies import MOST_IN_BULK, each_parsed, parsed
from tickwheel_planner.api.routing import Body, Call, Routes
from tickwheel_planner.api.schedules import warnings_for
from tickwheel_planner.api.submitting import bulk_response
from tickwheel_planner.declarers import replacement_warnings
from tickwheel_planner.schedule_views import dropped_view

route = Routes("Schedules")
_SLICE = 500
_MOST_PROBLEMS = 20


class ScheduleBulk(Body):
    schedules: Annotated[list[SkipValidation[ScheduleSpec]], Field(max_length=MOST_IN_BULK)]


class ScheduleSet(ScheduleBulk):
    owner: Name | None = None
    dry_run: bool = False
    prune: bool = Field(False, description="Also delete the owner's schedules that are not listed.")


@route("POST", "/schedules/bulk", "write", body=ScheduleBulk, responses={200: {"model": ScheduleBulkReply}})
async def put_schedules(call: Call) -> Response:
    """Create or replace each schedule. Each is judged on its own."""
    entries, verdicts, warnings = (
        (await call.read(ScheduleBulk)).schedules,
        list[Declared | TickwheelError](),
        list[str](),
    )
    names: set[str] = set()
    for first in range(0, len(entries), _SLICE):
        checked = [_validate(entry, names) for entry in entries[first : first + _SLICE]]
        specs = [spec for spec in checked if isinstance(spec, ScheduleSpec)]
        of_specs = await call.store.schedule_edits.declare(call.tenant, specs, call.caller.key_id)
        replaced = []
        for each, verdict in zip(specs, of_specs, strict=True):
            if isinstance(verdict, Declared) and verdict.action == "update":
                warnings += dropped_warnings(each.name, verdict.dropped)
                replaced.append(each)
        warnings += await replacement_warnings(call.store, call.tenant, replaced)
        declared = iter(of_specs)
        verdicts += [next(declared) if isinstance(spec, ScheduleSpec) else spec for spec in checked]
        warnings += await warnings_for(call, specs)
    succeeded = [_success(index, verdict) for index, verdict in enumerate(verdicts) if isinstance(verdict, Declared)]
    return bulk_response(succeeded, verdicts, list(dict.fromkeys(warnings)))


@route("POST", "/schedules/apply", "write", body=ScheduleSet)
async def apply_schedules(call: Call) -> Applied:
    """Make the stored schedules match a list, and say what differed. If any entry is bad, nothing changes."""
    wanted, store = await call.read(ScheduleSet), call.store
    if wanted.prune and wanted.owner is None:
        raise InvalidInput("owner: pruning needs an owner, since it removes only that owner's schedules")
    specs = await _validate_all(call, wanted)
    stored = await store.schedules.named(call.tenant, [spec.name for spec in specs])
    changes = [_compare(call, stored.get(spec.name), spec) for spec in specs]
    for spec in specs:
        await store.schedule_edits.check_format(stored.get(spec.name), spec)
    owned = await store.schedules.of_owner(call.tenant, wanted.owner) if wanted.owner and wanted.prune else []
    names = {spec.name for spec in specs}
    pruned = sorted((each.plan.name, each.id) for each in owned if each.plan.name not in names)
    await store.schedule_edits.check_quota(call.tenant, [spec.name for spec in specs], len(pruned))

    if wanted.dry_run:
        edits = [(stored[spec.name], spec) for spec in specs if spec.name in stored]
        foreseen = await store.schedule_edits.would_drop(call.tenant, edits)
        dropped = {spec.name: runs for (_, spec), runs in zip(edits, foreseen, strict=True)}
    else:
        if wanted.prune:
            await store.shards.wait_for_journal()
        dropped = await _declare_all(call, specs, len(pruned))
        for _, id in pruned:
            with suppress(NotFound):
                await store.schedule_edits.delete(call.tenant, id, call.caller.key_id)
    warnings = []
    for change in changes:
        if runs := dropped.get(change.name):
            change.dropped_runs = dropped_view(runs)
            warnings += dropped_warnings(change.name, runs)
    changes += [ScheduleChange(name=name, action="delete", changes=[]) for name, _ in pruned]
    return Applied(dry_run=wanted.dry_run, schedules=changes, warnings=warnings + await warnings_for(call, specs))


def _success(index: int, verdict: Declared) -> dict[str, Any]:
    success = {"index": index, "job_id": verdict.id, "schedule_id": verdict.id, "created": verdict.action == "create"}
    if verdict.dropped:
        success["dropped_runs"] = [run.model_dump(mode="json") for run in dropped_view(verdict.dropped)]
    return success


async def _declare_all(call: Call, specs: list[ScheduleSpec], leaving: int) -> dict[str, tuple[Dropped, ...]]:
    """Returns the dropped runs, by the name of their schedule."""
    dropped = {}
    verdicts = await call.store.schedule_edits.declare(call.tenant, specs, call.caller.key_id, leaving=leaving)
    for spec, verdict in zip(specs, verdicts, strict=True):
        if isinstance(verdict, TickwheelError):
            raise verdict
        dropped[spec.name] = verdict.dropped
    return dropped


def _validate(entry: Any, names: set[str]) -> ScheduleSpec | InvalidInput:
    try:
        spec = validate_schedule(parsed(entry))
    except InvalidInput as error:
        return without_frames(error)
    if spec.name in names:
        return InvalidInput(f"name: {spec.name!r} is given twice")
    names.add(spec.name)
    return spec


async def _validate_all(call: Call, wanted: ScheduleSet) -> list[ScheduleSpec]:
    settings, specs, problems, names = call.store.settings, [], [], set[str]()
    for index, entry in enumerate(each_parsed(wanted.schedules)):
        if index % _SLICE == 0:
            await asyncio.sleep(0)
        if isinstance(entry, dict) and entry.get("owner") is None:
            entry = {**entry, "owner": wanted.owner}
        try:
            if isinstance(spec := _validate(entry, names), InvalidInput):
                raise spec
            encode_spec(spec, settings)
            check_fires(spec, int(call.store.clock.now()))
            jobs_topic(settings.namespace, call.queue_id(spec.queue_name))
            specs.append(spec)
        except InvalidInput as error:
            is_named = isinstance(entry, dict) and isinstance(entry.get("name"), str)
            name = f" ({entry['name']!r:.80})" if is_named else ""
            problems.append(f"schedules[{index}]{name}: {error}")
    if problems:
        raise InvalidInput("\n".join(problems[:_MOST_PROBLEMS]))
    return specs


def _compare(call: Call, stored: StoredSchedule | None, spec: ScheduleSpec) -> ScheduleChange:
    after, before = spec.model_dump(mode="json"), {}
    fields = set(spec.stored_fields()) - {"name"}
    if stored is not None:
        check_replaceable(stored, spec, call.store.shards.count)
        with suppress(Damaged):
            before = stored.spec.model_dump(mode="json")
            fields = changed_fields(stored.raw_spec, encode_spec(spec, call.store.settings))
    for shown in (before, after):
        shown["completion_webhook_secret"] = shown.get("completion_webhook_secret") and "***"
    changes = [FieldChange(field=name, before=before.get(name), after=after[name]) for name in after if name in fields]
    return ScheduleChange(
        name=spec.name, action="create" if stored is None else "update" if changes else "unchanged", changes=changes
    )
