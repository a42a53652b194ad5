"""Outgoing webhooks, and the jobs that deliver to them."""
