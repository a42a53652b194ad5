"""Submitting workflows, singly or in bulk."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from fastapi import Response
from pydantic import Field, SkipValidation

from tickwheel.errors import InvalidInput, RateLimited, TickwheelError
from tickwheel.internal.model.problems import without_frames
from tickwheel.internal.model.workflow_spec import WorkflowSpec, validate_workflow
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.submission import Request
from tickwheel.internal.store.workflows.new_workflow import NewWorkflow
from tickwheel.internal.store.workflows.stored_workflow import member_id
from tickwheel.internal.store.workflows.submission import Started
from tickwheel.replies import WorkflowBulkReply, WorkflowInfo, WorkflowSubmitted
from tickwheel_planner import metrics
from tickwheel_planner.api.bodies import MOST_IN_BULK, each_parsed
from tickwheel_planner.api.errors import json_response
from tickwheel_planner.api.routing import Body, Call, Routes, validate
from tickwheel_planner.api.submitting import bulk_response
from tickwheel_planner.pace import Pace
from tickwheel_planner.workflow_views import workflow_infos

route = Routes("Workflows")
_MOST_WARNED_OF = 5
# A workflow that is ready to store comes with its idempotency key.
_Prepared = tuple[NewWorkflow, str | None]


class WorkflowBulk(Body):
    """Each workflow is judged on its own."""

    workflows: Annotated[list[SkipValidation[WorkflowSpec]], Field(max_length=MOST_IN_BULK)]


@route(
    "POST",
    "/workflows",
    "write",
    body=WorkflowSpec,
    repeatable=True,
    status_code=201,
    responses={201: {"model": WorkflowSubmitted}, 200: {"model": WorkflowSubmitted, "description": "A repeat."}},
)
async def submit_workflow(call: Call) -> Response:
    """A workflow is stored whole or not at all."""
    raw = await call.read_bytes()
    workflow, key = await _prepare(call, await call.parse(raw))
    [verdict], warnings = await _submit(call, [(workflow, key)], raw)
    if isinstance(verdict, TickwheelError):
        raise verdict
    id, created = verdict
    reply = {"workflow_id": id, "job_ids": [], "status": "pending", "created": created, "warnings": warnings}
    if created:
        reply["job_ids"] = [
            {"key": member.name, "job_id": member_id(id, workflow.shard_of(place, shard_of(id)), place)}
            for place, member in enumerate(workflow.members)
        ]
    elif infos := await _read(call, [id]):
        members = await call.store.workflows.members(id, range(infos[0].total_jobs))
        reply |= {"status": infos[0].status, "job_ids": [{"key": each.name, "job_id": each.id} for each in members]}
        warnings += _will_not_run(infos) if key else []
    else:
        reply["status"] = "unknown"
    return json_response(reply, 201 if created else 200)


@route(
    "POST",
    "/workflows/bulk",
    "write",
    body=WorkflowBulk,
    repeatable=True,
    responses={200: {"model": WorkflowBulkReply}},
)
async def submit_workflows(call: Call) -> Response:
    raw = await call.read_bytes()
    valid: dict[int, _Prepared] = {}
    verdicts: dict[int, Started | TickwheelError] = {}
    pace = Pace()
    for index, fields in enumerate(each_parsed(validate(WorkflowBulk, await call.parse(raw)).workflows)):
        try:
            valid[index] = await _prepare(call, fields)
        except InvalidInput as error:
            verdicts[index] = without_frames(error)
        if pace.is_due():
            await pace.rest()
    stored, warnings = await _submit(call, list(valid.values()), raw) if valid else ([], [])
    verdicts.update(zip(valid, stored, strict=True))
    started = {index: each for index in valid if isinstance(each := verdicts[index], Started)}
    repeats = await _read(call, (id for index, (id, created) in started.items() if not created and valid[index][1]))
    succeeded = [{"index": index, "workflow_id": id, "created": created} for index, (id, created) in started.items()]
    return bulk_response(succeeded, [verdicts[index] for index in sorted(verdicts)], warnings + _will_not_run(repeats))


async def _prepare(call: Call, fields: Any) -> _Prepared:
    spec = validate_workflow(fields)
    # The jobs of a large request are left unparsed, as those of a bulk are.
    spec = spec.model_copy(update={"jobs": list(each_parsed(spec.jobs))})
    return await call.store.workflow_submission.prepare(call.tenant, spec), spec.idempotency_key


async def _submit(
    call: Call, workflows: Sequence[_Prepared], raw: bytes
) -> tuple[list[Started | TickwheelError], list[str]]:
    """Return what became of each workflow, and any warnings."""
    submission, admission = call.store.workflow_submission, call.context.admission
    request = Request(name, hashlib.sha256(raw).hexdigest()) if (name := call.request_name()) else None
    try:
        await admission.check_quotas(call.tenant, sum(len(workflow.jobs) for workflow, _ in workflows))
    except RateLimited:
        if not (request and await submission.has_seen(call.tenant, [key for _, key in workflows], request)):
            raise
    warnings = await admission.warnings(call.tenant, {job[:2] for workflow, _ in workflows for job in workflow.jobs})
    verdicts = await submission.submit_many(workflows, request)
    for (workflow, _), verdict in zip(workflows, verdicts, strict=True):
        if isinstance(verdict, Started) and verdict.created:
            metrics.SUBMITTED_VIA_HTTP.inc(len(workflow.jobs))
    return verdicts, warnings


async def _read(call: Call, ids: Iterable[str]) -> list[WorkflowInfo]:
    return list((await workflow_infos(call.store, await call.store.workflows.headers(list(ids)))).values())


def _will_not_run(repeats: list[WorkflowInfo]) -> list[str]:
    return [
        f"nothing will run, because the idempotency_key belongs to workflow {each.id}, which has ended as "
        f"{each.status}; use another key, or retry it: `tickwheel workflows retry {each.id}`"
        for each in repeats
        if each.status in ("failed", "cancelled")
    ][:_MOST_WARNED_OF]
