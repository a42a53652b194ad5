"""The planner: the front door for jobs and schedules, and what turns schedules into jobs."""
