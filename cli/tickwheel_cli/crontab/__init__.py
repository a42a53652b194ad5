"""Turning a crontab into a config file."""
