"""Benchmarks and load tests. README.md lists them, and docs/performance.md has the method and the figures."""
