"""What the HTTP API answers with, and what the clients return."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Reply(BaseModel):
    """Fields read as attributes or as items. Those that a newer server adds are kept."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self, name)
        except AttributeError:
            raise KeyError(name) from None


class ErrorReply(Reply):
    code: str
    message: str
    details: Any = None


class _Repeat(Reply):
    status: str = Field("scheduled", description="The job's, or unknown if it has ended and is no longer in Redis.")
    replayed: bool = Field(False, description="True if an earlier request with this Idempotency-Key created the job.")


class Submitted(_Repeat):
    id: str
    created: bool
    warnings: list[str] = []


class BulkSuccess(Reply):
    index: int
    job_id: str
    created: bool


class JobBulkSuccess(_Repeat, BulkSuccess):
    """Only a job that was not created comes with `status` and `replayed`."""


class BulkFailure(Reply):
    index: int
    error: str
    code: str
    temporary: bool = Field(default=False, description="The same item may be accepted later.")


class BulkReply(Reply):
    succeeded: list[JobBulkSuccess]
    failed: list[BulkFailure]
    total: int
    success_count: int
    failure_count: int
    warnings: list[str] = []


class KeysReleased(Reply):
    released_count: int


class JobProgress(Reply):
    fraction: float = Field(description="From 0 to 1.")
    message: str | None


class LogLine(Reply):
    at: datetime
    level: str = Field(description="debug, info, warning, error or critical.")
    message: str
    attempt: int
    number: int = Field(description="It rises through the job's log. Give the last as `after` to read on from there.")


class JobInfo(Reply):
    id: str
    organization_id: str = Field(description="The tenant.")
    type: str
    job_type: str = Field(description="The same as type, under Spooled's name.")
    queue_name: str
    status: str = Field(description="scheduled, pending, processing, completed, deadletter, cancelled or skipped.")
    reason: str | None = Field(description="Why the job waits, or why it ended without completing.")
    payload: Any
    result: Any
    last_error: str | None
    attempt: int = Field(description="How many times the job has started.")
    retry_count: int
    lost_leases: int
    idempotency_key: str | None
    key: str | None
    key_limit: int
    overlap: str
    max_retries: int
    max_lost_leases: int
    backoff: dict[str, Any]
    timeout_seconds: int | float
    sla_seconds: int | float | None
    tags: Any
    priority: int
    schedule_id: str | None
    schedule: str | None = Field(description="The name of the job's schedule.")
    assigned_worker_id: str | None
    created_at: datetime
    scheduled_at: datetime
    expires_at: datetime | None
    next_attempt_at: datetime | None
    started_at: datetime | None
    completed_at: datetime | None
    progress: JobProgress | None = Field(None, description="What its handler last reported.")
    key_rate: int | float | None = None
    max_wait_seconds: int | float | None = None
    workflow_id: str | None = None
    name: str | None = Field(None, description="The job's name in its workflow.")
    parent_job_id: str | None = Field(None, description="The job that it depends on, or that called it as a child.")
    completion_webhook: str | None = None
    moved: bool = Field(False, description="True of a dead letter that has moved from Redis to Kafka.")
    retrying: bool = Field(False, description="Its latest attempt failed or was lost, and the next has yet to start.")


class LiveEvent(Reply):
    id: str = Field(description="A stream that is opened with this as its last event's id goes on from here.")
    type: str
    data: dict[str, Any]


class WebhookInfo(Reply):
    id: str
    organization_id: str
    name: str
    url: str
    events: list[str]
    format: str
    enabled: bool
    has_secret: bool
    failure_count: int = Field(description="How many deliveries in a row have failed for good.")
    last_status: str | None = Field(description="success, failed or auto_disabled.")
    last_triggered_at: datetime | None
    created_at: datetime
    updated_at: datetime


class WebhookDelivery(Reply):
    id: str = Field(description="A delivery is a job, and this is its id.")
    webhook_id: str
    event: str
    payload: Any
    status: str = Field(description="pending, success or failed.")
    status_code: int | None
    response_body: str | None
    error: str | None
    attempts: int
    created_at: datetime
    delivered_at: datetime | None


class WebhookTest(Reply):
    success: bool
    status_code: int | None
    response_time_ms: int
    error: str | None


class Redelivery(Reply):
    success: bool
    message: str
    delivery_id: str


class JobStats(Reply):
    scheduled: int
    pending: int
    processing: int
    completed: int
    failed: int = Field(description="Always 0: a failed job is scheduled again or dead-lettered.")
    deadletter: int
    cancelled: int
    skipped: int
    total: int
    moved_dead_letters: int = Field(0, description="Those that have moved to Kafka. They are in no other count.")


class JobEvent(Reply):
    id: str
    job_id: str
    event_type: str
    created_at: datetime
    worker_id: str | None
    details: dict[str, Any]


class AttemptInfo(Reply):
    attempt: int
    worker: str
    status: str = Field(
        description="processing, completed, failed, postponed, suspended, lease_lost, released or cancelled."
    )
    started_at: datetime
    finished_at: datetime | None
    error: str | None
    error_class: str | None = Field(None, description="What the handler raised, as in builtins.ValueError.")
    traceback: str | None
    output: str | None = Field(description="The end of a failed command's output, or of a webhook's reply.")


class PriorityChanged(Reply):
    job_id: str
    old_priority: int
    new_priority: int


class _MatchingJobsChanged(Reply):
    has_more: bool
    next_cursor: str | None = Field(description="Send it as cursor, with the same filters, to go on.")
    began_at: datetime = Field(description="Give a dry run's as created_before, to spare jobs that it did not count.")


class JobsCancelled(_MatchingJobsChanged):
    cancelled_count: int


class JobsReprioritized(_MatchingJobsChanged):
    reprioritized_count: int


class JobsRetried(_MatchingJobsChanged):
    retried_count: int


class DeadLettersRetried(Reply):
    retried_count: int
    retried_jobs: list[str]
    skipped_jobs: list[str]


class DeadLettersPurged(Reply):
    purged_count: int


class DroppedRun(Reply):
    """A run whose time had come, and which a change to its schedule cancelled or recorded as missed."""

    scheduled_at: datetime
    job_id: str | None = Field(description="Null for a time that had no job yet.")


class ScheduleInfo(Reply):
    id: str
    organization_id: str
    name: str
    description: str | None
    metadata: dict[str, Any] | None
    owner: str | None
    cron_expression: str = Field(description="An interval reads as @every 30s.")
    every_seconds: int | None
    timezone: str
    starts_at: datetime | None
    ends_at: datetime | None
    jitter_seconds: int
    calendar: dict[str, Any] | None
    on_short_month: str = "skip"
    misfire: str
    misfire_grace_seconds: int | float
    misfire_limit: int
    payload_template: Any
    type: str
    queue_name: str
    key: str
    key_limit: int
    overlap: str
    max_retries: int
    max_lost_leases: int
    backoff: dict[str, Any]
    timeout_seconds: int | float
    sla_seconds: int | float | None
    tags: Any
    priority: int
    key_rate: int | float | None = None
    workflow: dict[str, Any] | None = None
    completion_webhook: str | None = None
    is_active: bool
    run_count: int
    last_run_at: datetime | None
    next_run_at: datetime | None
    created_at: datetime
    updated_at: datetime
    error: str | None = Field(description="Set when the stored schedule is damaged and makes no jobs.")
    dropped_runs: list[DroppedRun] = Field([], description="In the reply to an edit or a pause, the runs it dropped.")
    warnings: list[str] = []


class ScheduleBulkSuccess(BulkSuccess):
    job_id: str = Field(description="The same as schedule_id, so that both bulk routes answer alike.")
    schedule_id: str
    dropped_runs: list[DroppedRun] = []


class ScheduleBulkReply(Reply):
    succeeded: list[ScheduleBulkSuccess]
    failed: list[BulkFailure]
    total: int
    success_count: int
    failure_count: int
    warnings: list[str] = []


class ScheduleRun(Reply):
    id: str
    schedule_id: str
    scheduled_at: datetime
    job_id: str | None
    status: str = Field(description="A job's status, or missed.")
    reason: str | None
    error_message: str | None
    started_at: datetime = Field(description="The due time, for a run that has not started.")
    completed_at: datetime | None
    started: bool


class Triggered(Reply):
    job_id: str
    triggered_at: datetime
    status: str
    reason: str | None


class Backfilled(Reply):
    created_count: int
    job_ids: list[str]
    left_out: list[datetime] = Field(description="Times that are completed or under way.")
    warnings: list[str] = []


class FieldChange(Reply):
    field: str
    before: Any
    after: Any


class ScheduleChange(Reply):
    name: str
    action: Literal["create", "update", "delete", "unchanged"]
    changes: list[FieldChange]
    dropped_runs: list[DroppedRun] = Field([], description="Of an update. A dry run lists those that it would drop.")


class Applied(Reply):
    dry_run: bool
    schedules: list[ScheduleChange]
    warnings: list[str] = []


class QueueInfo(Reply):
    id: str
    organization_id: str
    queue_name: str
    enabled: bool
    paused: bool
    paused_at: datetime | None
    pause_reason: str | None
    rate_limit: int | float | None
    require_idempotency_key: bool
    max_retries: int
    default_timeout: int | float
    settings: dict[str, Any]
    created_at: datetime
    updated_at: datetime


class QueueStats(Reply):
    queue_name: str
    scheduled_jobs: int
    pending_jobs: int
    processing_jobs: int
    completed_jobs_24h: int
    failed_jobs_24h: int
    active_workers: int
    max_job_age_seconds: int | None


class QueuePaused(Reply):
    queue_name: str
    paused: bool
    paused_at: datetime
    reason: str | None


class QueueResumed(Reply):
    queue_name: str
    resumed: bool
    paused_duration_secs: int


class KeyHolder(Reply):
    job_id: str
    type: str
    status: str
    worker: str | None
    since: datetime
    schedule: str | None = None


class KeyWaiter(Reply):
    job_id: str
    type: str
    since: datetime
    schedule: str | None = None


class KeyInfo(Reply):
    key: str
    holders: list[KeyHolder]
    waiters: list[KeyWaiter] = Field(description="A page of them, in the order in which they will run.")
    waiter_count: int


class TenantInfo(Reply):
    name: str
    max_submit_rate: int | None = Field(description="Jobs a second.")
    max_stored_jobs: int | None = Field(description="Jobs that have not ended.")
    max_queues: int | None = None
    max_schedules: int | None = None
    created_at: datetime


class ApiKeyInfo(Reply):
    id: str
    role: str
    name: str | None
    created_at: datetime


class NewApiKey(ApiKeyInfo):
    key: str = Field(description="Shown only here.")


class WorkerInfo(Reply):
    id: str
    kind: Literal["executor", "http"]
    queue_name: str
    queue_names: list[str]
    hostname: str
    status: str
    current_jobs: int
    max_concurrency: int
    last_heartbeat: datetime


class WorkerRegistered(Reply):
    id: str
    queue_name: str
    lease_duration_secs: int
    heartbeat_interval_secs: int


class ClaimedJob(Reply):
    id: str
    type: str
    queue_name: str
    payload: Any
    attempt: int
    retry_count: int
    max_retries: int
    timeout_seconds: int
    key: str | None
    idempotency_key: str
    scheduled_at: datetime
    lease_id: str
    lease_expires_at: datetime
    results: dict[str, Any] = Field({}, description="The results of its dependencies, by name or else by id.")


class Claimed(Reply):
    jobs: list[ClaimedJob]


class Success(Reply):
    success: bool = True


class ShardInfo(Reply):
    shard: int
    planner: str | None
    dispatcher: str | None
    unrelayed_events: int
    reachable: bool = Field(True, description="If false, its owners are unknown.")


class ServiceInfo(Reply):
    id: str
    role: str
    hostname: str
    clock_skew_ms: int
    last_heartbeat: datetime


class TopicReader(Reply):
    executor: str
    partitions: list[int]


class TopicInfo(Reply):
    topic: str
    tenant: str
    queue_name: str
    partitions: int | None = Field(description="Null while Kafka is away or has not made the topic.")
    lag: int | None = Field(description="Records that executors have not dealt with; null when unknown.")
    readers: list[TopicReader]


class DataLossInfo(Reply):
    """Redis has lost writes that it acknowledged. `tickwheel doctor --clear-data-loss` clears this notice."""

    shards: list[int]
    noticed_at: datetime


class ClusterInfo(Reply):
    namespace: str
    version: str
    services: list[ServiceInfo]
    shards: list[ShardInfo]
    topics: list[TopicInfo] = []
    format: int = Field(1, description="The format of the data in Redis.")
    old_services: list[str] | None = Field(None, description="The role and id of each that holds back format 2.")
    data_loss: DataLossInfo | None = None


class Note(BaseModel):
    """A remark about the run whose UTC time is `at`."""

    at: str
    note: str


class Preview(BaseModel):
    description: str
    next: list[str]
    local: list[str]
    notes: list[Note]
    warnings: list[str]
    jitter_ms: int | None = Field(0, description="Each run starts this long after its time; null without a name.")


class StepInfo(Reply):
    name: str
    status: str = Field(
        description="done; waiting; failed, of children; sent, of a signal not yet asked for; or unstorable."
    )
    kind: str = Field(description="sleep, signal or children where that is known, and otherwise step.")
    result: Any = Field(None, description="Null once the job has completed. Of an unstorable step, the reason.")
    until: datetime | None = Field(None, description="The end of a sleep, or the timeout of the wait for a signal.")
    workflow_id: str | None = Field(None, description="The workflow that holds the children.")


class Signalled(Reply):
    job_ids: list[str] = Field(description="The jobs that have the signal.")
    created: bool = Field(True, description="False if the one job had had a signal of that name, which still counts.")


class Dependency(Reply):
    job_id: str
    name: str | None = Field(description="Its name in the workflow.")
    status: str = Field(description="As of a job, or unknown if it is no longer kept and nobody heard how it ended.")
    queue_name: str | None


class JobDependencies(Reply):
    job_id: str
    dependencies: list[Dependency]
    dependents: list[Dependency]
    dependency_mode: str
    dependencies_met: bool


class DependenciesAdded(Reply):
    job_id: str
    added_count: int
    dependencies_met: bool


class MemberId(Reply):
    key: str = Field(description="The job's name.")
    job_id: str


class WorkflowSubmitted(Reply):
    workflow_id: str
    job_ids: list[MemberId]
    status: str
    created: bool
    warnings: list[str] = []


class WorkflowBulkSuccess(Reply):
    index: int
    workflow_id: str
    created: bool


class WorkflowBulkReply(Reply):
    succeeded: list[WorkflowBulkSuccess]
    failed: list[BulkFailure]
    total: int
    success_count: int
    failure_count: int
    warnings: list[str] = []


class WorkflowMember(Reply):
    id: str
    name: str
    key: str = Field(description="The same as name, under Spooled's word.")
    status: str
    reason: str | None
    depends_on: list[str] = Field(description="Names.")
    dependency_mode: str
    workflow_id: str
    type: str | None = Field(None, description="This and the next few are missing once the job is no longer kept.")
    queue_name: str = ""
    attempt: int = 0
    priority: int = 0
    max_retries: int | None = Field(None, description="This and the next two are left out with the payload.")
    timeout_ms: int | None = Field(None, description="Null if it has no timeout.")
    metadata: Any = Field(None, description="Its tags, under Spooled's word.")
    created_at: datetime | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    payload: Any = None
    result: Any = None
    error: dict[str, str] | None = None


class WorkflowEdge(Reply):
    parent_job_id: str
    child_job_id: str


class WorkflowInfo(Reply):
    id: str
    name: str
    description: str | None
    metadata: Any
    status: str = Field(description="pending, running, completed, failed or cancelled.")
    total_jobs: int
    completed_jobs: int
    failed_jobs: int = Field(description="Those that were dead-lettered.")
    skipped_jobs: int
    cancelled_jobs: int
    progress_percent: float = Field(description="The share of its jobs that have completed.")
    created_at: datetime
    completed_at: datetime | None
    parent_job_id: str | None = Field(description="The job that called these children, or the schedule's run.")
    jobs: list[WorkflowMember] = Field([], description="Only in the reply about one workflow, as are dependencies.")
    dependencies: list[WorkflowEdge] = []
    is_brief: bool = Field(True, description="The jobs come without payloads and results, as they do beyond 100.")
