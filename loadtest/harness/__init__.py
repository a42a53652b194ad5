"""What the benchmarks share: starting a system, giving it jobs, and timing and checking their starts."""
