"""What jobs and schedules are made of. Nothing here talks to a server."""
