"""What a handler waits for: a time, a signal or its children."""
