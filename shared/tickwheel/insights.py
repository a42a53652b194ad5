"""What the overview, explain, forecast, report and audit routes answer with."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from tickwheel.replies import DataLossInfo, JobStats, Reply


class Activity(Reply):
    """What happened in one stretch of time. Lateness is from a job's due time to the start of its first attempt."""

    at: datetime = Field(description="When the stretch begins.")
    completed: int
    failed: int = Field(description="Attempts that failed or lost their lease, whether or not the job ran again.")
    deadlettered: int
    skipped: int
    missed: int
    sla_missed: int
    lateness_p50_ms: float | None = Field(description="Null when no first attempt completed in this stretch.")
    lateness_p95_ms: float | None
    lateness_p99_ms: float | None
    pending: int | None = Field(None, description="At one moment of the stretch. Null if no planner took a sample.")
    processing: int | None = None


class MinuteLoad(Reply):
    at: datetime = Field(description="When the minute begins.")
    jobs: int = Field(description="Stored jobs that fall due in this minute.")
    occurrences: int = Field(description="Schedules' due times in this minute that have no job yet.")


class ComingLoad(Reply):
    minutes: list[MinuteLoad] = Field(description="Sixty, starting with the present minute.")
    is_estimate: bool = Field(description="True when the numbers are scaled up from a sample.")
    note: str | None = Field(description="What was estimated, in words.")


class SlaMiss(Reply):
    schedule: str = Field(description="The schedule's name.")
    count: int = Field(description="Runs that missed the SLA in the last hour.")
    last_missed_at: datetime = Field(description="To the minute.")


class Overview(Reply):
    at: datetime = Field(description="The store's clock.")
    step_seconds: int
    series: list[Activity] = Field(description="The last 15 minutes, oldest first. The last step is still filling.")
    totals: Activity = Field(description="The whole series as one stretch.")
    counts: JobStats
    oldest_pending_seconds: float | None = Field(description="Whatever it waits for. Null when no job is pending.")
    load: ComingLoad
    sla_misses: list[SlaMiss] = Field(description="At most 100 schedules, latest first.")
    data_loss: DataLossInfo | None = None


class Problem(Reply):
    kind: str = Field(description="For programs: no_dispatcher, kafka_away, queue_unserved and so on.")
    level: Literal["serious", "warning"]
    title: str = Field(description="What is wrong, in a few words.")
    cause: str = Field(description="Why, and what follows from it.")
    advice: str = Field(description="What to do. Commands stand between backticks.")
    link: str = Field(description="The dashboard's page about it, to be appended to the planner's address.")
    tenant: str | None = Field(None, description="Null for a problem of the whole cluster.")
    queue_name: str | None = None
    age_seconds: float | None = Field(None, description="How long it has lasted, where that is known.")


class LostJob(Reply):
    id: str
    type: str
    status: str = Field(description="As it is now.")


class LostService(Reply):
    """A service that fell silent without shutting down."""

    id: str
    role: str
    hostname: str
    last_heartbeat: datetime
    job_count: int = Field(description="The jobs that it was running; for the admin key, those of every tenant.")
    jobs: list[LostJob] = Field(description="Up to 20 of them, and only those of the caller's tenant.")


class Attention(Reply):
    at: datetime
    problems: list[Problem] = Field(description="Worst first. Whatever could not be checked is a serious problem.")
    lost_services: list[LostService] = Field(description="Those of the last 15 minutes, latest first.")


class Explanation(Reply):
    summary: str = Field(description="The answer, in one sentence.")
    details: list[str] = Field(description="Further sentences. Times are in the schedule's time zone, else in UTC.")
    advice: list[str] = Field(description="What to do about it. Empty when all is well.")
    causes: list[str] = Field(
        description="For programs: key_held, queue_paused, holiday, misfire, lease_lost and so on."
    )
    status: str = Field(description="A job's status; missed; or, where there is no job, upcoming, not_due or unknown.")
    job_id: str | None
    schedule: str | None = Field(description="The schedule's name.")
    scheduled_at: datetime | None = Field(description="The due time that is explained.")
    related_job_ids: list[str] = Field(description="The other jobs that the sentences name.")
    source: Literal["store", "audit"] = Field(description="audit, for a job that is past retention.")


class ForecastRun(Reply):
    schedule: str
    key: str
    starts_at: datetime = Field(description="The due time, with its jitter.")
    ends_at: datetime = Field(description="The same as starts_at for a schedule with no measured run.")
    collides: bool = Field(description="It falls due while other runs hold its key.")


class ForecastSchedule(Reply):
    name: str
    id: str
    key: str
    timezone: str
    duration_seconds: float | None = Field(description="The median of its latest completed runs; null if it has none.")
    measured_runs: int
    runs: int = Field(description="How many times it is due in the period.")
    until: datetime | None = Field(description="Set when it runs so often that its runs are listed only this far.")


class Finding(Reply):
    """One clash, however often it recurs."""

    kind: Literal["collision", "retry", "herd"]
    summary: str = Field(description="The clash in words.")
    advice: str = Field(description="The nearest free time, or another remedy, in words.")
    schedule: str | None = Field(description="The schedule that finds its key taken; null for a herd.")
    others: list[str] = Field(description="The schedules that it runs into, or the first ten of a herd.")
    key: str | None
    count: int = Field(description="How often it happens in the period.")
    times: list[datetime] = Field(description="The first 100 times at which it happens.")
    size: int | None = Field(description="For a herd, the most runs that fall due in one second.")
    free_at: datetime | None = Field(description="The nearest free time for the first of `times`, if there is one.")
    free_until: datetime | None = Field(None, description="The latest start in the gap that begins at `free_at`.")
    move: str | None = Field(None, description="The schedule whose run, or retry, is to move to `free_at`.")
    count_is_at_least: bool = Field(False, description="Not every run was followed, so `count` may be too low.")
    size_is_at_least: bool = Field(False, description="Only a sample of schedules was seen, so `size` is too low.")


class Forecast(Reply):
    starts_at: datetime
    ends_at: datetime
    findings: list[Finding] = Field(description="Collisions, then retries, then herds; each kind earliest first.")
    schedules: list[ForecastSchedule] = Field(description="Those whose runs are listed; first those with findings.")
    runs: list[ForecastRun] = Field(description="For a timeline, in order of time.")
    left_out: list[str] = Field(description="What was not looked at or not listed, in words.")
    finding_counts: dict[str, int] = Field({}, description="How many of each kind were found, listed or not.")
    is_partial: bool = Field(False, description="Some schedules or runs were not checked, so there may be more.")


class ReliabilityRow(Reply):
    name: str = Field(description="The schedule's name, or the job type.")
    runs: int = Field(description="Jobs that ran to an end: completed, or dead-lettered.")
    completed: int
    on_time: int = Field(description="Jobs completed within their sla_seconds.")
    sla_missed: int = Field(description="Deadlines that passed, whether the job waited, ran, was skipped or missed.")
    on_time_rate: float | None = Field(description="on_time / (on_time + sla_missed); null where no SLA applies.")
    retries: int
    retries_succeeded: int = Field(description="Jobs that completed after a retry.")
    lost_lease_reruns: int
    skipped: int
    missed: int
    deadlettered: int
    cancelled: int


class ReliabilityReport(Reply):
    month: str = Field(description="YYYY-MM: in each schedule's own time zone, or in UTC for types.")
    by: Literal["schedule", "type"]
    rows: list[ReliabilityRow] = Field(description="In order of name.")
    has_more: bool = Field(description="Whether there are rows past `limit`; the total counts them too.")
    total: ReliabilityRow = Field(description="Of the rows. By schedule, that leaves out jobs with no schedule.")
    all_jobs: ReliabilityRow | None = Field(None, description="Every job of the UTC month, with a schedule or not.")
    tenant: str | None = None


class AuditPage(Reply):
    events: list[dict[str, Any]] = Field(description="Records of the audit topic, oldest first within this page.")
    cursor: str | None = Field(description="Pass it back to read on, even after an empty page; null at the end.")
