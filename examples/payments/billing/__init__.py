"""Monthly subscriptions."""
