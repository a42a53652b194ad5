"""The journal's part in Redis. README.md explains it."""
