"""What a worker may ask, whether over HTTP or gRPC."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from tickwheel.internal.model.fields import Name, Seconds
from tickwheel.internal.model.webhooks import JobQueueName

LeaseSeconds = Annotated[int, Field(strict=True, ge=1, le=3600)]
Count = Annotated[int, Field(strict=True, ge=0, le=1_000_000)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Registration(_Request):
    queue_name: JobQueueName
    hostname: Name
    worker_id: Name | None = None
    worker_type: Name | None = None
    max_concurrency: Count | None = None
    metadata: Any = None
    version: Name | None = None


class WorkerHeartbeat(_Request):
    current_jobs: Count = 0
    status: Literal["healthy", "degraded", "offline", "draining"] | None = None
    metadata: Any = None


class Claim(_Request):
    queue_name: JobQueueName
    worker_id: Name
    limit: Annotated[int, Field(strict=True, ge=1, le=100)] | None = None
    lease_duration_secs: LeaseSeconds | None = None
    wait_seconds: Annotated[Seconds, Field(le=60)] | None = Field(None, description="How long to wait for a job.")


class Holder(_Request):
    worker_id: Name | None = None
    lease_id: Name


class Renewal(Holder):
    lease_duration_secs: LeaseSeconds | None = None


class Completion(Holder):
    result: Any = None


class Failure(Holder):
    error: Annotated[str, StringConstraints(min_length=1)]


class FinalFailure(Failure):
    """A failure that is not to be retried."""
