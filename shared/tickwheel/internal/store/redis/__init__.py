"""Reaching Redis: connections, shards, the script loader and the clock."""
