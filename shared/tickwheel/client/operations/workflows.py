"""Workflows, dependencies between jobs, and signals."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from tickwheel.client.bulk import Bulk
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, segment
from tickwheel.client.polling import poll
from tickwheel.internal.model.values import encode_python

if TYPE_CHECKING:
    from tickwheel.workflow import Workflow


def submit_workflow(
    planner: Planner, workflow: Workflow | Mapping[str, Any], *, idempotency_key: str | None = None
) -> Steps[str]:
    """Store a workflow whole or not at all, and return its id."""
    fields = dict(workflow if isinstance(workflow, Mapping) else workflow._fields)
    if idempotency_key is not None:
        fields["idempotency_key"] = idempotency_key
    reply = yield from planner.call("POST", "/workflows", fields, repeat="keyed")
    planner.warn(reply)
    return str(reply["workflow_id"])


def submit_workflows(planner: Planner, workflows: Iterable[Workflow | Mapping[str, Any]]) -> Steps[list[str]]:
    """Store any number of workflows, and return their ids in order.

    If some are refused the rest are still stored, and `BulkError` tells which.
    """
    return Bulk(planner, "workflows", "keyed").send(workflows, _encode)


def _encode(workflow: Workflow | Mapping[str, Any]) -> bytes:
    return encode_python(getattr(workflow, "_fields", workflow), "the workflow")


def get_workflow(planner: Planner, workflow_id: str) -> Steps[replies.WorkflowInfo]:
    """Return a workflow as it is now, with its jobs."""
    return planner.get(replies.WorkflowInfo, f"/workflows/{segment(workflow_id)}")


def wait_workflow(planner: Planner, workflow_id: str, timeout: float | None = None) -> Steps[replies.WorkflowInfo]:
    """Return a workflow once it has ended, whatever its status. After `timeout` seconds, raise `WaitTimeout`."""
    path = f"/workflows/{segment(workflow_id)}?jobs=false"
    yield from poll(planner, replies.WorkflowInfo, path, f"the workflow {workflow_id}", timeout)
    return (yield from get_workflow(planner, workflow_id))


def list_workflows(
    planner: Planner, *, status: str | None = None, limit: int | None = 100, offset: int = 0
) -> Steps[list[replies.WorkflowInfo]]:
    """List workflows, newest first, without their jobs."""
    return planner.pages(replies.WorkflowInfo, "/workflows", limit, offset, status=status)


def cancel_workflow(planner: Planner, workflow_id: str) -> Steps[replies.WorkflowInfo]:
    """Cancel all of a workflow's unfinished jobs. It ends once those that are running have stopped."""
    return planner.change(replies.WorkflowInfo, "POST", f"/workflows/{segment(workflow_id)}/cancel", repeat="harmless")


def retry_workflow(planner: Planner, workflow_id: str) -> Steps[replies.WorkflowInfo]:
    """Run again the jobs of an ended workflow that did not complete."""
    return planner.change(replies.WorkflowInfo, "POST", f"/workflows/{segment(workflow_id)}/retry", repeat="never")


def job_dependencies(planner: Planner, job_id: str) -> Steps[replies.JobDependencies]:
    """Return what a job depends on, and what depends on it."""
    return planner.get(replies.JobDependencies, f"/jobs/{segment(job_id)}/dependencies")


def add_dependencies(
    planner: Planner,
    job_id: str,
    depends_on: Iterable[str] | str,
    dependency_mode: Literal["all", "any", "ended"] | None = None,
) -> Steps[replies.DependenciesAdded]:
    """Make a job that has yet to start wait for other jobs, which are given by their ids."""
    body = {
        "depends_on": [depends_on] if isinstance(depends_on, str) else list(depends_on),
        "dependency_mode": dependency_mode,
    }
    path = f"/jobs/{segment(job_id)}/dependencies"
    return planner.change(replies.DependenciesAdded, "POST", path, body, repeat="harmless")


def job_steps(planner: Planner, job_id: str) -> Steps[list[replies.StepInfo]]:
    """List a job's recorded steps, its waits, and the signals that it has yet to ask for."""
    return planner.get_list(replies.StepInfo, f"/jobs/{segment(job_id)}/steps")


def signal(planner: Planner, job_id: str, name: str, value: Any = None) -> Steps[replies.Signalled]:
    """Give a job the signal that `job.wait_for(name)` returns. With no value, it arrives as True."""
    path = f"/jobs/{segment(job_id)}/signals/{segment(name)}"
    return planner.change(replies.Signalled, "POST", path, {"value": value}, repeat="harmless")


def signal_key(planner: Planner, key: str, name: str, value: Any = None) -> Steps[replies.Signalled]:
    """Give a signal to each unfinished job of a key."""
    path = f"/keys/{segment(key)}/signals/{segment(name)}"
    return planner.change(replies.Signalled, "POST", path, {"value": value}, repeat="harmless")
