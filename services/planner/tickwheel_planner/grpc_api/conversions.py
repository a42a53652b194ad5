"""gRPC's requests as those of the HTTP API, and stored jobs as gRPC's messages."""

import math
from typing import Any, TypeVar

import orjson
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import BaseModel, ValidationError

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES
from tickwheel.internal.model.problems import invalid_input
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.values import parse_json
from tickwheel.internal.store.ids import created_ms
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel_planner.grpc_api import messages
from tickwheel_planner.grpc_api.structs import read_struct, write_struct
from tickwheel_planner.job_views import last_error_of, reason_of, status_of
from tickwheel_planner.remote_jobs import Lease, whole_timeout
from tickwheel_planner.worker_requests import Claim, Completion, Failure, FinalFailure, Renewal

Model = TypeVar("Model", bound=BaseModel)

_STATUSES: dict[str, Any] = {
    value.name.removeprefix("JOB_STATUS_").lower(): value.number
    for value in messages.DESCRIPTOR.enum_types_by_name["JobStatus"].values
}
_STATUSES["skipped"] = _STATUSES["cancelled"]


def validated(model: type[Model], renamed: dict[str, str] | None = None, /, **fields: Any) -> Model:
    """Check fields as the HTTP API does. `renamed` has gRPC's name for any field that HTTP calls otherwise."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        message = invalid_input(error, model).message
    for http_name, grpc_name in (renamed or {}).items():
        message = message.replace(f"{http_name}:", f"{grpc_name}:")
    raise InvalidInput(message)


def claim_of(request: messages.DequeueRequest | messages.StreamJobsRequest) -> Claim:
    return validated(
        Claim,
        {"limit": "batch_size"},
        queue_name=request.queue_name,
        worker_id=request.worker_id,
        lease_duration_secs=request.lease_duration_secs or None,
        limit=getattr(request, "batch_size", 0) or None,
    )


def completion_of(request: messages.CompleteRequest) -> Completion:
    result = read_struct(request.result, "result") if request.HasField("result") else None
    if request.result_json:
        if result:
            raise InvalidInput("give result or result_json, not both")
        result = _parse(request.result_json, "result_json")
    return validated(Completion, lease_id=request.lease_id, result=result)


def failure_of(request: messages.FailRequest) -> Failure:
    is_final = request.HasField("retry") and not request.retry
    return validated(FinalFailure if is_final else Failure, lease_id=request.lease_id, error=request.error)


def renewal_of(request: messages.RenewLeaseRequest) -> Renewal:
    renamed = {"lease_duration_secs": "extension_secs"}
    return validated(Renewal, renamed, lease_id=request.lease_id, lease_duration_secs=request.extension_secs or None)


def job_fields_of(request: messages.EnqueueRequest) -> dict[str, Any]:
    fields = {field.name: value for field, value in request.ListFields() if field.name != "fields_json"}
    if "payload" in fields:
        fields["payload"] = read_struct(request.payload, "payload")
    if "tags" in fields:
        fields["tags"] = dict(sorted(request.tags.items()))
    if "scheduled_at" in fields:
        try:
            fields["scheduled_at"] = request.scheduled_at.ToJsonString()
        except (ValueError, OverflowError) as error:
            raise InvalidInput(f"scheduled_at: {error}") from None
    others = _parse(request.fields_json or "{}", "fields_json")
    if not isinstance(others, dict):
        raise InvalidInput("fields_json: must be a JSON object")
    if doubled := sorted(fields.keys() & others.keys()):
        raise InvalidInput(f"{doubled[0]}: is also in fields_json; give it once")
    return fields | others


def write_claimed(message: messages.Job, delivery: Delivery, state: states.State, lease: Lease) -> None:
    _write_job(message, delivery.id, state, delivery.body)
    message.status = _STATUSES["processing"]
    message.idempotency_key = delivery.idempotency_key or delivery.id
    message.lease_id = lease.id
    write_time(message.lease_expires_at, lease.ends_ms)
    if results := delivery.body.get("results"):
        message.results_json = orjson.dumps(results).decode()


def write_stored(message: messages.Job, job: StoredJob, now_ms: float) -> None:
    _write_job(message, job.id, job.state, job.body)
    message.status = _STATUSES[status_of(job, now_ms)]
    message.idempotency_key = job.body.get("idempotency_key") or ""
    message.reason, message.last_error = reason_of(job) or "", last_error_of(job) or ""
    message.result_json = write_struct(message.result, job.result)
    if job.state.status in states.ENDED:
        write_time(message.completed_at, job.state.at_ms)


def fail_response(packed_state: bytes | None, now_ms: float) -> messages.FailResponse:
    """Say what has become of a job whose failure is recorded."""
    if packed_state is None or (state := states.unpack_state(packed_state)).status in states.ENDED:
        return messages.FailResponse(success=True)
    delay = max(0, math.ceil((state.due_ms - now_ms) / 1000))
    return messages.FailResponse(success=True, will_retry=True, next_retry_delay_secs=delay)


def renew_response(ends_ms: int) -> messages.RenewLeaseResponse:
    response = messages.RenewLeaseResponse(success=True)
    write_time(response.new_expires_at, ends_ms)
    return response


def write_time(timestamp: Timestamp, at_ms: int) -> None:
    timestamp.seconds, timestamp.nanos = at_ms // 1000, at_ms % 1000 * 1_000_000


def _write_job(message: messages.Job, id: str, state: states.State, body: dict[str, Any]) -> None:
    message.id, message.type, message.key = id, state.type, state.rules.key
    message.organization_id, message.queue_name = split_queue_id(state.queue_id)
    message.payload_json = write_struct(message.payload, body.get("payload"))
    message.priority, message.attempt, message.retry_count = state.rules.priority, state.attempt, state.retries
    message.max_retries, message.timeout_seconds = body.get("max_retries", DEFAULT_MAX_RETRIES), whole_timeout(body)
    message.assigned_worker_id = state.worker
    write_time(message.created_at, created_ms(id))
    write_time(message.scheduled_at, state.first_due_ms)
    if state.started_ms:
        write_time(message.started_at, state.started_ms)


def _parse(text: str, what: str) -> Any:
    try:
        return parse_json(text.encode())
    except InvalidInput as error:
        raise InvalidInput(f"{what}: {error.message}", code=error.code) from None
