"""The `OPTIONS` of a `TickwheelBackend`."""

import os
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from tickwheel.client.fields import encode_job
from tickwheel.errors import InvalidInput
from tickwheel.internal.model.job_body import encode_body
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.problems import invalid_input
from tickwheel.internal.model.settings import Settings

# The Tasks API sets the first five itself, and the others would be wrong for all of a task's jobs but one.
_NOT_FOR_SETTINGS = {
    *("type", "payload", "queue_name", "priority", "scheduled_at"),
    *("delay", "expires_at", "idempotency_key", "parent_job_id"),
}


class _TaskFields(BaseModel):
    """Job fields, and whether a `def` task runs in a process."""

    model_config = ConfigDict(extra="allow")

    process: StrictBool = False

    @model_validator(mode="after")
    def _check_job_fields(self) -> "_TaskFields":
        fields = self.model_extra or {}
        if refused := fields.keys() & _NOT_FOR_SETTINGS:
            raise InvalidInput(f"{min(refused)} cannot be given in the settings")
        validate_job(orjson.loads(encode_job(fields)))
        return self


class BackendOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str | None = None
    api_key: str | None = Field(None, repr=False)
    timeout: float = Field(30, gt=0, allow_inf_nan=False)
    retry_seconds: float = Field(60, ge=0)
    job_fields: _TaskFields = _TaskFields()
    job_fields_by_task: dict[str, _TaskFields] = {}

    @model_validator(mode="after")
    def _check_fields_together(self) -> "BackendOptions":
        """Some fields need others, as `overlap` needs a `key`, and a task may get them from either option."""
        for path in ("", *self.job_fields_by_task):
            try:
                encode_body(validate_job(orjson.loads(encode_job(self.fields_of(path)))), Settings.from_env(os.environ))
            except InvalidInput as error:
                raise InvalidInput(f"{f'job_fields_by_task.{path}' if path else 'job_fields'}: {error}") from None
        return self

    def fields_of(self, path: str) -> dict[str, Any]:
        """Return a task's job fields. The Tasks API has no retries, so there are none unless the settings ask."""
        own = self.job_fields_by_task.get(path, self.job_fields)
        return {"max_retries": 0, **(self.job_fields.model_extra or {}), **(own.model_extra or {})}

    def runs_in_process(self, path: str) -> bool:
        own = self.job_fields_by_task.get(path, self.job_fields)
        return own.process if "process" in own.model_fields_set else self.job_fields.process


def read_options(alias: str, options: object) -> BackendOptions:
    try:
        return BackendOptions.model_validate(options)
    except ValidationError as error:
        raise InvalidInput(f"TASKS[{alias!r}]['OPTIONS']: {invalid_input(error, BackendOptions)}") from None
