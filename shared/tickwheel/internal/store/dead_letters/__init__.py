"""Moving the oldest dead letters out of Redis, and taking them back. chains.py explains how they are found."""
