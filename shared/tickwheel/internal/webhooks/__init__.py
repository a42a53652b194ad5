"""Sending requests to users' endpoints."""
