"""Running a workflow in the test's own process."""

import graphlib
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from tickwheel.app import App
from tickwheel.internal.model.job_spec import default_type
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.values import encode_python
from tickwheel.internal.model.workflow_spec import Member, read_members, validate_workflow
from tickwheel.testing.local_job import LocalJob, local_fields, outcome_of, outcome_of_async
from tickwheel.workflow import Workflow


class LocalWorkflow:
    """A workflow that needs no servers. Its jobs run one at a time, each as a `LocalJob` with one attempt.

    `options`, such as `state` or `tenant`, are given to each of them. A second `run` is the workflow's retry.
    """

    def __init__(self, app: App, workflow: Workflow | Mapping[str, Any], **options: Any) -> None:
        fields = workflow if isinstance(workflow, Mapping) else workflow._fields
        spec = validate_workflow(orjson.loads(encode_python(fields, "the workflow")))
        self._members = read_members(spec.jobs, Settings.max_workflow_jobs)
        self.jobs = {
            name: LocalJob(app, _type_of(job), job.get("payload"), **local_fields(job) | options)
            for name, job, *_ in self._members
        }
        # Each job's is completed, deadletter or skipped, once it has ended.
        self.statuses: dict[str, str] = {}
        self.results: dict[str, Any] = {}
        self.errors: dict[str, Exception] = {}

    def run(self) -> str:
        """Run every job that has not completed, and return the workflow's status: completed or failed."""
        for name in self._jobs_to_run():
            self._note(name, outcome_of(self.jobs[name]))
        return self._status()

    async def run_async(self) -> str:
        for name in self._jobs_to_run():
            self._note(name, await outcome_of_async(self.jobs[name]))
        return self._status()

    def _jobs_to_run(self) -> Iterator[str]:
        self.errors.clear()
        graph = {place: member.needs for place, member in enumerate(self._members)}
        for member in (self._members[place] for place in graphlib.TopologicalSorter(graph).static_order()):
            if member.name in self.results:
                continue
            names = [self._members[place].name for place in member.needs]
            results = {name: self.results[name] for name in names if name in self.results}
            if _may_start(member, len(results)):
                self.jobs[member.name]._results = orjson.dumps(results)
                self.jobs[member.name].retry()
                yield member.name
            else:
                self.statuses[member.name] = "skipped"

    def _note(self, name: str, outcome: Any) -> None:
        has_failed = isinstance(outcome, Exception)
        (self.errors if has_failed else self.results)[name] = outcome
        self.statuses[name] = "deadletter" if has_failed else "completed"

    def _status(self) -> str:
        return "completed" if len(self.results) == len(self._members) else "failed"


def _type_of(job: Mapping[str, Any]) -> str:
    return job.get("type") or default_type(job.get("payload"), job.get("queue_name") or "default")


def _may_start(member: Member, completed: int) -> bool:
    return completed >= {"all": len(member.needs), "any": min(1, len(member.needs)), "ended": 0}[member.mode]
