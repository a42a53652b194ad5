"""The outbox: a table of jobs in the user's own database, and the relay that moves them to the planner."""
