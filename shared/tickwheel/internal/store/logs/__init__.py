"""The lines that attempts log, and their progress."""
