"""The outbox of audit events, and the counters that are made from it."""
