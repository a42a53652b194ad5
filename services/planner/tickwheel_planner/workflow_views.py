"""A stored workflow, a job's dependencies and its steps, as users see them."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from tickwheel.internal.handlers.steps import UNSTORABLE
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES, DEFAULT_TIMEOUT_SECONDS
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import created_ms
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.state import State
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.internal.store.workflows.dependencies import Link
from tickwheel.internal.store.workflows.stored_workflow import DECIDED, Header, StoredMember
from tickwheel.replies import Dependency, JobDependencies, StepInfo, WorkflowEdge, WorkflowInfo, WorkflowMember
from tickwheel_planner.job_views import reason_of, status_of, status_of_state, when
from tickwheel_planner.moved_dead_letters import read_steps_and_waits
from tickwheel_planner.pace import Pace

# Of a workflow's first jobs, this many are asked whether they have started.
_MOST_ASKED = 50


async def workflow_infos(store: Store, headers: Mapping[str, Header]) -> dict[str, WorkflowInfo]:
    """Return workflows without their jobs."""
    infos = {}
    for id, about in (await store.workflows.field_of_each(headers, "about")).items():
        header, count = headers[id], headers[id].statuses.count
        infos[id] = WorkflowInfo(
            **{"description": None, "metadata": None} | orjson.loads(about),
            id=id,
            name=header.name,
            status=await _status(store, header),
            total_jobs=len(header.statuses),
            completed_jobs=count(states.COMPLETED),
            failed_jobs=count(states.DEAD),
            skipped_jobs=count(states.SKIPPED),
            cancelled_jobs=count(states.CANCELLED),
            progress_percent=round(100 * count(states.COMPLETED) / len(header.statuses), 2),
            created_at=as_datetime(created_ms(id)),
            completed_at=None if header.is_retry_due else when(header.ended_ms),
            parent_job_id=header.parent_id,
        )
    return infos


async def add_members(store: Store, header: Header, info: WorkflowInfo, members: Sequence[StoredMember]) -> None:
    """Add the jobs, with their payloads and results unless `info.is_brief`."""
    failed, pace = header.failed_places, Pace()
    reasons = dict(zip(failed, await store.workflows.read_places(header.id, "reason", failed), strict=True))
    jobs = await store.jobs.read(header.tenant, [each.id for each in members], entries=3, brief=info.is_brief)
    results = [] if info.is_brief else await store.workflows.read_places(header.id, "result", range(len(members)))
    info.jobs, info.dependencies = [], []
    for place, member in enumerate(members):
        if pace.is_due():
            await pace.rest()
        view = WorkflowMember(
            id=member.id,
            name=member.name,
            key=member.name,
            status=states.STATUS_NAMES[status] if (status := header.status_of(place)) in states.ENDED else "scheduled",
            reason=reasons.get(place, b"").decode() or None,
            depends_on=[members[other].name for other in member.needs],
            dependency_mode=member.mode,
            workflow_id=header.id,
            result=orjson.loads(results[place] or b"null") if results else None,
        )
        if job := jobs.get(member.id):
            _fill_from_job(view, job, store.clock.now())
        if view.status == "deadletter":
            view.error = {"type": "JobError", "message": view.reason or ""}
        info.jobs.append(view)
        info.dependencies += [
            WorkflowEdge(parent_job_id=members[each].id, child_job_id=member.id) for each in member.needs
        ]


async def dependencies_of(store: Store, tenant: str, id: str, state: State) -> JobDependencies:
    mode, needs, needed_by = await store.dependencies.links_of(id, state)
    found = await store.dependencies.states_of(tenant, [link.id for link in (*needs, *needed_by)])

    def view(link: Link) -> Dependency:
        other = found.get(link.id)
        return Dependency(
            job_id=link.id,
            name=link.name,
            status=status_of_state(other, store.clock.now())
            if other
            else states.STATUS_NAMES.get(link.ending or b"", "unknown"),
            queue_name=split_queue_id(other.queue_id)[1] if other else None,
        )

    dependencies = list(map(view, needs))
    is_held = bool(state.flags & (states.HELD_BY_WORKFLOW | states.HAS_DEPENDENCIES))
    return JobDependencies(
        job_id=id,
        dependencies=dependencies,
        dependents=list(map(view, needed_by)),
        dependency_mode=mode,
        dependencies_met=not is_held or _are_met(mode, [each.status for each in dependencies]),
    )


async def steps_of(store: Store, job: StoredJob) -> list[StepInfo]:
    """Recorded steps come first, and then the waits that are open and the signals that are unread."""
    recorded, waits = await read_steps_and_waits(store, job)
    steps = {name: _recorded_step(name, orjson.loads(result)) for name, result in recorded.items()}
    for field, value in waits.items():
        kind, _, name = field.partition(":")
        if kind not in ("sleep", "signal", "sent", "children"):
            continue
        step = steps.setdefault(name, StepInfo(name=name, status="sent", kind="signal"))
        if kind == "sent" and value and step.status != "done":
            step.result = orjson.loads(value)
        if kind == "sent":
            step.kind = step.kind if value else "signal"
        elif kind == "children":
            step.kind, step.workflow_id = kind, value.decode()
        else:
            step.kind, step.until = kind, None if step.status == "done" else when(int(value))
        if kind != "sent" and step.status != "done":
            step.status = "waiting"
    waiting = {step.workflow_id: step for step in steps.values() if step.workflow_id and step.status == "waiting"}
    for id, header in (await store.workflows.headers(waiting)).items():
        waiting[id].status = {"running": "waiting", "completed": "done"}.get(header.status, "failed")
    return list(steps.values())


def _recorded_step(name: str, result: Any) -> StepInfo:
    if isinstance(result, dict) and UNSTORABLE in result:
        return StepInfo(name=name, status="unstorable", kind="step", result=result[UNSTORABLE])
    return StepInfo(name=name, status="done", kind="step", result=result)


async def _status(store: Store, header: Header) -> str:
    if header.is_retry_due:
        return "pending"
    if header.status != "running" or any(status in header.statuses for status in states.ENDED):
        return header.status
    members = await store.workflows.members(header.id, header.places_with(DECIDED)[:_MOST_ASKED])
    found = await store.dependencies.states_of(header.tenant, [member.id for member in members])
    return "running" if any(state.attempt for state in found.values()) else "pending"


def _fill_from_job(view: WorkflowMember, job: StoredJob, now_ms: float) -> None:
    state = job.state
    view.status, view.reason, view.attempt = status_of(job, now_ms), reason_of(job), state.attempt
    view.type, view.queue_name, view.payload = state.type, split_queue_id(state.queue_id)[1], job.body.get("payload")
    # The children's workflow gives up its copies of their results when their parent completes.
    view.result = job.result if view.result is None else view.result
    view.priority, view.created_at = state.rules.priority, as_datetime(created_ms(job.id))
    if job.body:
        view.max_retries, view.metadata = job.body.get("max_retries", DEFAULT_MAX_RETRIES), job.body.get("tags")
        view.timeout_ms = round(job.body.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS) * 1000) or None
    view.started_at = when(state.started_ms)
    view.completed_at = when(state.at_ms) if state.status in states.ENDED else None


def _are_met(mode: str, statuses: Sequence[str]) -> bool:
    if mode == "ended":
        return not {"scheduled", "pending", "processing"}.intersection(statuses)
    return (any if mode == "any" else all)(status == "completed" for status in statuses)
