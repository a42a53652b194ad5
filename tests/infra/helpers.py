import subprocess

from tests.harness.cluster import ROOT

INFRA = ROOT / "infra"


def run(*command, cwd=None):
    """What the program printed. It must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
