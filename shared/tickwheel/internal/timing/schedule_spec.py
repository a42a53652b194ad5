"""A schedule as its author describes it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.backoff import Backoff
from tickwheel.internal.model.fields import (
    DEFAULT_QUEUE,
    KeyLimit,
    KeyRate,
    Name,
    Overlap,
    Priority,
    QueueName,
    Retries,
    Seconds,
    Tags,
)
from tickwheel.internal.model.job_spec import (
    DEFAULT_MAX_LOST_LEASES,
    DEFAULT_MAX_RETRIES,
    DEFAULT_TIMEOUT_SECONDS,
    default_type,
    validate_job,
)
from tickwheel.internal.model.problems import invalid_input
from tickwheel.internal.model.settings import MOST_WORKFLOW_JOBS, Settings
from tickwheel.internal.model.values import encode_python, encode_value
from tickwheel.internal.model.webhooks import WebhookSecret, WebhookUrl
from tickwheel.internal.model.workflow_spec import STARTER_TYPE, read_members, validate_workflow
from tickwheel.internal.timing.templates import placeholder_warnings
from tickwheel.internal.timing.timing_spec import Timing

_OF_ONE_JOB = (
    "type",
    "payload_template",
    "max_retries",
    "max_lost_leases",
    "backoff",
    "timeout_seconds",
    "priority",
    "key_rate",
)


class ScheduleSpec(Timing):
    """When to make jobs, and what they are. Null means the default."""

    name: Name
    description: Annotated[str, StringConstraints(max_length=2000)] | None = None
    metadata: dict[str, Any] | None = None
    owner: Name | None = Field(None, description="The app or config file that declares this schedule.")
    payload_template: Any = None
    workflow: dict[str, Any] | None = Field(None, description="The `jobs` of a workflow, to start in place of one job.")

    type: Name | None = None
    queue_name: QueueName = DEFAULT_QUEUE
    key: Name | None = Field(None, description="By default the schedule's own name. It cannot be edited.")
    key_limit: KeyLimit = 1
    key_rate: KeyRate | None = None
    overlap: Overlap = "skip"
    max_retries: Retries = DEFAULT_MAX_RETRIES
    max_lost_leases: Retries = DEFAULT_MAX_LOST_LEASES
    backoff: Backoff | None = None
    timeout_seconds: Seconds = DEFAULT_TIMEOUT_SECONDS
    sla_seconds: Seconds | None = None
    tags: Tags | None = None
    priority: Priority = 0
    completion_webhook: WebhookUrl | None = None
    completion_webhook_secret: WebhookSecret | None = Field(None, repr=False)

    misfire: Literal["latest", "all", "skip"] = "latest"
    misfire_grace_seconds: Annotated[Seconds, Field(ge=1)] = 60
    misfire_limit: Annotated[int, Field(strict=True, ge=1, le=1000)] = 100

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        return {name: value for name, value in data.items() if value is not None or name not in cls.model_fields}

    @field_validator("workflow", mode="before")
    @classmethod
    def _is_a_workflow(cls, workflow: Any) -> Any:
        """It is kept as plain JSON, since each run fills in its placeholders."""
        fields = {"jobs": workflow} if isinstance(workflow, list) else getattr(workflow, "_fields", workflow)
        if isinstance(fields, Mapping):
            fields = orjson.loads(encode_python(fields, "workflow"))
            spec = validate_workflow({"name": "unnamed", **fields})
            if spec.idempotency_key:
                raise InvalidInput("idempotency_key: a schedule starts its workflow once for each due time without one")
            for member in read_members(spec.jobs, MOST_WORKFLOW_JOBS):
                if member.job.get("scheduled_at") or member.job.get("expires_at"):
                    raise InvalidInput(f"the job {member.name!r} has a fixed time, which would fit only one run")
                if member.job.get("completion_webhook_secret"):
                    raise InvalidInput(
                        f"the job {member.name!r} has a completion_webhook_secret, which readers of the schedule would "
                        "see; give the webhook to the schedule itself"
                    )
        return fields

    @model_validator(mode="after")
    def _workflow_stands_alone(self) -> Self:
        if self.workflow is None:
            return self
        for name in _OF_ONE_JOB:
            if getattr(self, name) != type(self).model_fields[name].default and (name, self.type) != (
                "type",
                STARTER_TYPE,
            ):
                raise self._timing_error(name, None, "has no effect beside workflow; give it to the workflow's jobs")
        for job in self.workflow["jobs"] if self.overlap != "allow" else ():
            if job.get("name") and job.get("key") == self.job_key and job.get("overlap") != "allow":
                message = f"the job {job['name']!r} would wait for the schedule's own key, which its run holds"
                raise self._timing_error("workflow", None, message)
        return self

    @field_validator("name")
    @classmethod
    def _fits_in_a_url(cls, name: str) -> str:
        if name in (".", ".."):
            raise InvalidInput("cannot be '.' or '..', which a URL cannot carry")
        return name

    @model_validator(mode="after")
    def _key_needs_overlap(self) -> Self:
        if self.key is not None and "overlap" not in self.model_fields_set:
            message = "naming a key requires naming overlap: skip, wait, ordered, replace or allow"
            raise self._timing_error("overlap", None, message)
        if self.type is None and self.job_type != self.queue_name:
            validate_job({"type": self.job_type})
        return self

    @model_validator(mode="after")
    def _secret_needs_webhook(self) -> Self:
        if self.completion_webhook_secret and not self.completion_webhook:
            raise self._timing_error("completion_webhook_secret", None, "has no effect without completion_webhook")
        return self

    @property
    def webhook_urls(self) -> set[str]:
        of_members = (job.get("completion_webhook") for job in (self.workflow or {}).get("jobs", ()))
        return {url.strip() for url in (self.completion_webhook, *of_members) if url}

    @property
    def job_type(self) -> str:
        return STARTER_TYPE if self.workflow else self.type or default_type(self.payload_template, self.queue_name)

    @property
    def job_payload(self) -> Any:
        return {"name": self.name, **self.workflow} if self.workflow else self.payload_template

    @property
    def work(self) -> set[tuple[str, str]]:
        """Return each queue and type that executors must serve."""
        if not self.workflow:
            return {(self.queue_name, self.job_type)}
        queues = [(job, job.get("queue_name") or self.queue_name) for job in self.workflow["jobs"]]
        return {(queue, job.get("type") or default_type(job.get("payload"), queue)) for job, queue in queues}

    @property
    def job_key(self) -> str:
        return self.key or self.name

    def warnings(self) -> list[str]:
        return super().warnings() + placeholder_warnings(self.job_payload)

    def stored_fields(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults, as JSON values from which the spec can be made again."""
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"payload_template"})
        # The template is left as it is, so that a value that JSON cannot carry is refused rather than converted.
        if self.payload_template is not None:
            fields["payload_template"] = self.payload_template
        if self.key is not None:
            fields["overlap"] = self.overlap
        return fields


def validate_schedule(fields: object) -> ScheduleSpec:
    """Check a schedule's fields, or raise `InvalidInput`."""
    try:
        return ScheduleSpec.model_validate(fields)
    except ValidationError as error:
        raise invalid_input(error, ScheduleSpec) from None


def encode_spec(spec: ScheduleSpec, settings: Settings) -> bytes:
    """Return the schedule as it is stored. Raises `InvalidInput` if a value is past a limit or cannot travel."""
    # These are checked first, since pydantic cannot dump what is nested very deeply.
    for name in ("payload_template", "workflow", "metadata", "tags"):
        if (value := getattr(spec, name)) is not None:
            encode_value(value, name, settings)
            encode_python(value, name)
    return encode_python(spec.stored_fields(), "the schedule")
