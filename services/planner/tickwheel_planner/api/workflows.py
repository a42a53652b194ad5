"""Workflows, and dependencies between jobs."""

import hashlib
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from tickwheel.errors import RateLimited
from tickwheel.internal.model.fields import DependencyMode, Name
from tickwheel.internal.model.workflow_spec import WorkflowSpec, validate_workflow
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.submission import Request
from tickwheel.internal.store.workflows.stored_workflow import member_id
from tickwheel.internal.store.workflows.workflows import STORED_STATUSES, no_such_workflow
from tickwheel.replies import DependenciesAdded, JobDependencies, WorkflowInfo, WorkflowSubmitted
from tickwheel_planner import metrics
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.errors import json_response
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.workflow_views import add_members, dependencies_of, workflow_infos

route = Routes("Workflows")
_MOST_SHOWN_WHOLE = 100
Status = Literal["pending", "running", "completed", "failed", "cancelled"]


class NewDependencies(Body):
    depends_on: Annotated[list[Name], Field(min_length=1, description="The ids of jobs.")]
    dependency_mode: DependencyMode | None = None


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
    raw, store, admission = await call.read_bytes(), call.store, call.context.admission
    spec = validate_workflow(await call.parse(raw))
    workflow = await store.workflow_submission.prepare(call.tenant, spec)
    request = Request(name, hashlib.sha256(raw).hexdigest()) if (name := call.request_name()) else None
    try:
        await admission.check_quotas(call.tenant, len(workflow.jobs))
    except RateLimited:
        if not (request and await store.workflow_submission.has_seen(call.tenant, spec.idempotency_key, request)):
            raise
    warnings = await admission.warnings(call.tenant, {job[:2] for job in workflow.jobs})
    id, created = await store.workflow_submission.submit(workflow, spec.idempotency_key, request)
    reply = {"workflow_id": id, "job_ids": [], "status": "pending", "created": created, "warnings": warnings}
    if created:
        metrics.SUBMITTED_VIA_HTTP.inc(len(workflow.jobs))
        reply["job_ids"] = [
            {"key": member.name, "job_id": member_id(id, workflow.shard_of(place, shard_of(id)), place)}
            for place, member in enumerate(workflow.members)
        ]
    elif info := (await workflow_infos(store, await store.workflows.headers([id]))).get(id):
        members = await store.workflows.members(id, range(info.total_jobs))
        reply |= {"status": info.status, "job_ids": [{"key": each.name, "job_id": each.id} for each in members]}
        if spec.idempotency_key and info.status in ("failed", "cancelled"):
            warnings.append(
                f"nothing will run, because the idempotency_key belongs to workflow {id}, which has ended as "
                f"{info.status}; use another key, or retry it: `tickwheel workflows retry {id}`"
            )
    else:
        reply["status"] = "unknown"
    return json_response(reply, 201 if created else 200)


@route("GET", "/workflows", "read")
async def list_workflows(call: Call, page: Paging, status: Status | None = None) -> list[WorkflowInfo]:
    """Newest first, without their jobs. The children of `job.call` and `job.map` are not listed."""
    store = call.store

    async def read(ids: list[str]) -> dict[str, WorkflowInfo]:
        infos = await workflow_infos(store, await store.workflows.headers(ids))
        return {id: info for id, info in infos.items() if status in (None, info.status)}

    stored = STORED_STATUSES if status is None else ["running" if status == "pending" else status]
    return await page.fill(await store.workflows.newest(call.tenant, stored, page.after), read)


@route("GET", "/workflows/{id}", "read")
async def get_workflow(
    call: Call,
    id: str,
    jobs: Annotated[bool, Query(description="False leaves the jobs out.")] = True,
    brief: Annotated[bool, Query(description="True leaves their payloads and results out.")] = False,
) -> WorkflowInfo:
    store = call.store
    header = await store.workflows.get(call.tenant, id)
    if not (info := (await workflow_infos(store, {id: header})).get(id)):
        raise no_such_workflow(id)
    if jobs:
        members = await store.workflows.members(id, range(info.total_jobs))
        info.is_brief = brief or len(members) > _MOST_SHOWN_WHOLE
        if not info.is_brief:
            await call.reply_size("jobs", may_be_short=False).admit([each.id for each in members], len(members))
        await add_members(store, header, info, members)
    return info


@route("POST", "/workflows/{id}/cancel", "write")
async def cancel_workflow(call: Call, id: str) -> WorkflowInfo:
    """Running jobs are told to stop, and the workflow is cancelled once they have."""
    await call.store.workflows.change(call.tenant, id, "cancel", call.caller.key_id)
    return await get_workflow(call, id, jobs=False)


@route("POST", "/workflows/{id}/retry", "write")
async def retry_workflow(call: Call, id: str) -> WorkflowInfo:
    """Run again the jobs that did not complete. They keep their ids and their steps."""
    store = call.store
    for queue_id in await store.workflows.queue_ids_to_retry(await store.workflows.get(call.tenant, id)):
        await store.queues.ensure(queue_id)  # it may have been deleted since
    await store.workflows.change(call.tenant, id, "retry", call.caller.key_id)
    return await get_workflow(call, id, jobs=False)


@route("GET", "/jobs/{id}/dependencies", "read")
async def get_dependencies(call: Call, id: str) -> JobDependencies:
    job = await anywhere.get_job(call.store, call.tenant, id, entries=1)
    return await dependencies_of(call.store, call.tenant, id, job.state)


@route("POST", "/jobs/{id}/dependencies", "write", body=NewDependencies)
async def add_dependencies(call: Call, id: str) -> DependenciesAdded:
    """Make a job that has yet to start wait for other jobs. Within a workflow, it waits for these as well."""
    new = await call.read(NewDependencies)
    added = await call.store.dependencies.add(call.tenant, id, new.depends_on, new.dependency_mode)
    are_met = (await get_dependencies(call, id)).dependencies_met
    return DependenciesAdded(job_id=id, added_count=added, dependencies_met=are_met)
