"""Benchmarks. Each compares two things measured in one run; docs/performance.md has the method and the figures."""
