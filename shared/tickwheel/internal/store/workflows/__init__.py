"""Workflows, dependencies between jobs, and the messages that carry endings from shard to shard."""
