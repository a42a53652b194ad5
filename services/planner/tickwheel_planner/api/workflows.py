"""Workflows, and dependencies between jobs."""

from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from tickwheel.internal.model.fields import DependencyMode, Name
from tickwheel.internal.store.workflows.workflows import STORED_STATUSES, no_such_workflow
from tickwheel.replies import DependenciesAdded, JobDependencies, WorkflowInfo
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.workflow_views import add_members, dependencies_of, workflow_infos

route = Routes("Workflows")
_MOST_SHOWN_WHOLE = 100
Status = Literal["pending", "running", "completed", "failed", "cancelled"]


class NewDependencies(Body):
    depends_on: Annotated[list[Name], Field(min_length=1, description="The ids of jobs.")]
    dependency_mode: DependencyMode | None = None


@route("GET", "/workflows", "read")
async def list_workflows(call: Call, page: Paging, status: Status | None = None) -> list[WorkflowInfo]:
    """Newest first, without their jobs. The children of `job.call` and `job.map` are not listed."""
    store = call.store

    async def read(ids: list[str]) -> dict[str, WorkflowInfo]:
        infos = await workflow_infos(store, await store.workflows.headers(ids))
        return {id: info for id, info in infos.items() if status in (None, info.status)}

    stored = STORED_STATUSES if status is None else ["running" if status == "pending" else status]
    return await page.fill(await store.workflows.newest(call.tenant, stored, page.after), read)


@route("GET", "/workflows/{id}", "read", operation_id="get_workflow", summary="Get Workflow")
async def await_workflow(
    call: Call,
    response: Response,
    id: str,
    jobs: Annotated[bool, Query(description="False leaves the jobs out.")] = True,
    brief: Annotated[bool, Query(description="True leaves their payloads and results out.")] = False,
) -> WorkflowInfo:
    """With the header `Prefer: wait=SECONDS`, the answer waits that long, 30 s at most, for the workflow to end."""
    return await call.context.endings.read(call, response, lambda: get_workflow(call, id, jobs, brief))


async def get_workflow(call: Call, id: str, jobs: bool = True, brief: bool = False) -> WorkflowInfo:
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
