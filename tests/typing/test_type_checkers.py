"""What mypy and pyright make of a user's program."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("program.py.txt").read_text()
CHECKERS = {"mypy": ["--strict"], "pyright": ["--pythonpath", sys.executable]}


@pytest.mark.heavy
@pytest.mark.parametrize("checker", CHECKERS)
def test_the_wrong_lines_are_refused_and_no_other(checker, tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Otherwise pyright asks the internet whether it is the latest version.
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")

    command = [sys.executable, "-m", checker, *CHECKERS[checker], "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    refused = {int(line) for line in re.findall(r"program\.py:(\d+):(?:\d+ -)? error", done.stdout)}
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# refused")}
    assert refused == wrong, done.stdout + done.stderr
