"""Counting, listing and surveying. Nothing here writes."""
