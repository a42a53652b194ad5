"""The `tickwheel` command, with Python's wall clock out by CHAOS_SKEW_SECONDS."""

import os
import runpy
import time

if __name__ == "__main__":
    skew, true_ns = int(os.environ["CHAOS_SKEW_SECONDS"]) * 10**9, time.time_ns
    time.time_ns = lambda: true_ns() + skew
    time.time = lambda: time.time_ns() / 1e9
    runpy.run_module("tickwheel_cli", run_name="__main__")
