"""Storing and changing schedules, and making their jobs."""
