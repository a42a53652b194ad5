"""A job's transitions, from its submit to its deletion."""
