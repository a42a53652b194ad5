"""`make bench-scale`: Tickwheel against itself, to see whether a great many of one thing slows another."""
