"""Describing a workflow."""

from collections.abc import Iterable
from typing import Any, Literal, Unpack

import orjson

from tickwheel.client.fields import Delay, JobFields, encode_job
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.errors import InvalidInput

__all__ = ["Workflow"]


class Workflow:
    """Jobs that depend on each other. Give it to `Client.submit_workflow`, or to a schedule as its `workflow`."""

    def __init__(
        self, name: str, *, description: str | None = None, metadata: Any = None, idempotency_key: str | None = None
    ) -> None:
        self.name = name
        self.description = description
        self.metadata = metadata
        self.idempotency_key = idempotency_key
        self._jobs: dict[str, bytes] = {}

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r} of {len(self._jobs)} jobs>"

    def add(
        self,
        name: str,
        type: str | HandlerOf[Payload],
        payload: Payload | None = None,
        *,
        depends_on: Iterable[str] | str = (),
        dependency_mode: Literal["all", "any", "ended"] | None = None,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> str:
        """Add a job, and return its name, by which others depend on it. Its `delay` counts from this call.

        It starts once `all` its dependencies have completed, `any` one has, or all have `ended` in whatever way.
        """
        if name in self._jobs:
            raise InvalidInput(f"the workflow {self.name!r} already has a job named {name!r}; give each its own name")
        job: dict[str, Any] = {"name": name, "type": type, "payload": payload, "delay": delay, **fields}
        if needs := [depends_on] if isinstance(depends_on, str) else list(depends_on or ()):
            job["depends_on"] = needs
        if dependency_mode:
            job["dependency_mode"] = dependency_mode
        self._jobs[name] = encode_job(job)
        return name

    @property
    def _fields(self) -> dict[str, Any]:
        about = {name: getattr(self, name) for name in ("name", "description", "metadata", "idempotency_key")}
        jobs = list(map(orjson.Fragment, self._jobs.values()))
        return {name: value for name, value in about.items() if value is not None} | {"jobs": jobs}
