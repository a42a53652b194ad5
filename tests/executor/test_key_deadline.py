"""The guard must know of a key before its handler can keep the lease keeper from running."""

import signal
import subprocess
import sys
from pathlib import Path

from tests.harness import PATIENCE


def test_the_guard_kills_an_executor_that_freezes_as_a_keys_holder_starts():
    script = Path(__file__).with_name("frozen_at_start.py")
    ended = subprocess.run([sys.executable, script], stderr=subprocess.PIPE, text=True, timeout=PATIENCE)

    assert ended.returncode == -signal.SIGKILL, ended.stderr
    assert "the guard killed executor" in ended.stderr
