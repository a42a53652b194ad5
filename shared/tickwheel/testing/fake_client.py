"""Clients that record what is submitted, and send nothing."""

import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx
import orjson

from tickwheel.client.awaiting import AsyncClient
from tickwheel.client.blocking import Client
from tickwheel.errors import Conflict, InvalidInput, SetupError
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.job_body import encode_body
from tickwheel.internal.model.job_spec import JobSpec, validate_job
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.model.workflow_spec import read_members, validate_workflow

_URL = "http://fake.invalid"


@dataclass(frozen=True)
class SubmittedJob:
    """`payload` is JSON, as it would be stored. `fields` has the other job fields that were set, such as `key`."""

    id: str
    type: str
    queue_name: str
    payload: Any
    fields: dict[str, Any]


class _Recorder:
    """Stands where the network would be, so that a job is encoded and checked by the code that a cluster uses."""

    def __init__(self) -> None:
        self.submitted: list[SubmittedJob] = []
        # Each is the body of POST /workflows, which `LocalWorkflow` can run.
        self.workflows: list[dict[str, Any]] = []
        self._ids_by_key: dict[tuple[str, str], str] = {}
        self._work_by_id: dict[str, tuple[str, str]] = {}
        self._settings = Settings.from_env(os.environ)

    def _answer(self, request: httpx.Request) -> httpx.Response:
        route = f"{request.method} {request.url.path.removeprefix('/api/v1')}"
        routes: dict[str, Callable[[Any], Any]] = {
            "POST /jobs": self._job,
            "POST /jobs/bulk": lambda bulk: _in_bulk(bulk["jobs"], self._job),
            "POST /workflows": self._workflow,
            "POST /workflows/bulk": lambda bulk: _in_bulk(bulk["workflows"], self._workflow),
        }
        if route not in routes:
            raise SetupError(f"a fake client only records submits and cannot {route}; mock that, or use LocalCluster")
        return httpx.Response(200, content=orjson.dumps(routes[route](orjson.loads(request.content))))

    def _job(self, fields: dict[str, Any]) -> dict[str, Any]:
        queue_name, type = work = self._check(validate_job(fields))
        id, is_new = self._id_for(f"job {fields.get('key')}", fields.get("idempotency_key"))
        if self._work_by_id.setdefault(id, work) != work:
            raise Conflict("idempotency_key: already used by a job of another type or queue")
        if is_new:
            rest = {name: value for name, value in fields.items() if value is not None}
            for name in ("type", "queue_name", "payload"):
                rest.pop(name, None)
            self.submitted.append(SubmittedJob(id, type, queue_name, fields.get("payload"), rest))
        return {"id": id, "job_id": id, "created": is_new, "status": "scheduled"}

    def _check(self, job: JobSpec) -> tuple[str, str]:
        """Return a job's queue name and type, unless a planner would refuse it."""
        queue_name, type, _ = encode_body(job, self._settings)
        jobs_topic(self._settings.namespace, queue_id_of(DEFAULT_TENANT, queue_name))
        return queue_name, type

    def _workflow(self, fields: dict[str, Any]) -> dict[str, Any]:
        spec = validate_workflow(fields)
        for member in read_members(spec.jobs, self._settings.max_workflow_jobs):
            self._check(member.job)
        id, is_new = self._id_for("workflow", spec.idempotency_key)
        if is_new:
            self.workflows.append(fields)
        return {"workflow_id": id}

    def _id_for(self, scope: str, idempotency_key: str | None) -> tuple[str, bool]:
        new_id = str(uuid.uuid4())
        id = self._ids_by_key.setdefault((scope, idempotency_key), new_id) if idempotency_key else new_id
        return id, id == new_id


def _in_bulk(items: list[Any], submit: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    succeeded, failed = [], []
    for index, fields in enumerate(items):
        try:
            succeeded.append({"index": index, **submit(fields)})
        except (InvalidInput, Conflict) as error:
            failed.append({"index": index, "error": error.message, "code": error.code})
    return {"succeeded": succeeded, "failed": failed}


class FakeClient(Client, _Recorder):
    """A `Client` for unit tests. Its jobs are checked and listed in `submitted`, and its workflows in `workflows`."""

    def __init__(self, *_: Any, **__: Any) -> None:
        """It ignores its arguments, so that it can be patched in for the class."""
        Client.__init__(self, _URL, "fake")
        _Recorder.__init__(self)

    def _carry_out(self, step: httpx.Request | float) -> httpx.Response | None:
        return self._answer(step) if isinstance(step, httpx.Request) else None


class FakeAsyncClient(AsyncClient, _Recorder):
    """`FakeClient`, for code that awaits an `AsyncClient`."""

    def __init__(self, *_: Any, **__: Any) -> None:
        AsyncClient.__init__(self, _URL, "fake")
        _Recorder.__init__(self)

    async def _carry_out(self, step: httpx.Request | float) -> httpx.Response | None:
        return self._answer(step) if isinstance(step, httpx.Request) else None
