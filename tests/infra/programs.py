"""Prometheus, promtool and Compose for the tests: from PATH, else installed into the user's cache."""

import shutil
import subprocess
from pathlib import Path

from tests.harness.cluster import ROOT
from tickwheel_cli.local.cache import cached
from tickwheel_cli.local.conda import conda_prefix

INFRA = ROOT / "infra"
_CONDA_VERSIONS = {"prometheus": "2.34.0", "docker-compose": "5.5.1"}


def program(name):
    if on_path := shutil.which(name):
        return Path(on_path)
    if name == "promtool":
        return cached("promtool", _unpack_promtool) / "usr/bin/promtool"
    prefix = conda_prefix(name, _CONDA_VERSIONS[name], instead=f"put {name} on PATH", with_dependencies=False)
    return prefix / "bin" / name


def run(*command, cwd=None):
    """What the program printed. It must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _unpack_promtool(target):
    """conda-forge's Prometheus comes without it. apt gets package lists of its own, so this needs no root."""
    assert shutil.which("apt-get"), "put promtool, which comes with Prometheus, on PATH"
    scratch = target.parent
    (scratch / "lists/partial").mkdir(parents=True)
    own_state = ["-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}"]
    run("apt-get", *own_state, "update")
    # Later releases of Debian give it a package of its own.
    package = "promtool" if run("apt-cache", *own_state, "search", "--names-only", "^promtool$") else "prometheus"
    run("apt-get", *own_state, "download", package, cwd=scratch)
    run("dpkg-deb", "--extract", *scratch.glob("*.deb"), target)
