"""Backups: a logical file of what has yet to run, which restores into any number of shards."""
