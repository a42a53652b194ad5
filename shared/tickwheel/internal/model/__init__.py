"""What jobs are made of: their fields, values, outcomes and records, and the settings. Nothing here calls a server."""
