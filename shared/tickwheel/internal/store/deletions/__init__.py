"""Deleting queues and tenants."""
