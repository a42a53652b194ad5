"""The fault run: a workload, faults, and a checker of the promises. docs/reliability.md describes it."""
