"""What users send (specs), and what they get back (`replies`)."""

from tickwheel.models.backoff import Backoff
from tickwheel.models.job_spec import JobSpec, validate_job
from tickwheel.models.problems import Problem, explain_errors, invalid_input
from tickwheel.models.schedule_spec import ScheduleSpec, validate_schedule

__all__ = [
    "Backoff",
    "JobSpec",
    "Problem",
    "ScheduleSpec",
    "explain_errors",
    "invalid_input",
    "validate_job",
    "validate_schedule",
]
