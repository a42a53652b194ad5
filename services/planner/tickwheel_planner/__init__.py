"""The planner: accepts jobs and schedules, and turns schedules into jobs."""
