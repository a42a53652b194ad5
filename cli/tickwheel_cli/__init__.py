"""The `tickwheel` command."""
