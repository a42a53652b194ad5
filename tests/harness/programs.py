"""The outside programs that tests run: from PATH, else from the user's cache. No test installs one unannounced."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.consent import may_install
from tickwheel.errors import SetupError
from tickwheel_cli.local.cache import cache_dir, cached
from tickwheel_cli.local.conda import conda_prefix

_USES = {
    "curl": "to run the documented requests and the shell worker",
    "jq": "to run the shell worker",
    "node": "to run the JavaScript worker",
    "postgres": "to test the outbox",
    "prometheus": "to check the alerts and the Grafana dashboard",
    "promtool": "to test the alert rules",
    "docker-compose": "to check compose.yaml",
}
# The package, its version, and whether it needs its dependencies.
_ON_CONDA_FORGE = {
    "curl": ("curl", "8.14.1", True),
    "jq": ("jq", "1.8.1", True),
    "node": ("nodejs", "22.13.0", True),
    "postgres": ("postgresql", "17.10", True),
    "prometheus": ("prometheus", "2.34.0", False),
    "docker-compose": ("docker-compose", "5.5.1", False),
}


def program(name):
    if not (path := _find(name)):
        raise SetupError(f"this test needs {name}: put it on PATH, or run `make servers`")
    return path


def agree_on_missing():
    """The programs to install. Raises `SetupError` if the user declines."""
    missing = [name for name in _USES if not _find(name)]
    plan = [f"The tests need programs that are not on PATH. This would download them into {cache_dir()},"]
    plan += ["which needs no root and changes no system package:"]
    plan += [f"  {name}, from {'conda-forge' if name in _ON_CONDA_FORGE else 'apt'}, {_USES[name]}" for name in missing]
    if missing and not may_install("\n".join(plan)):
        raise SetupError(f"put {', '.join(missing)} on PATH, or run `make check`, which needs none of them")
    return missing


def install(name):
    if name == "promtool":
        cached("promtool", _unpack_promtool)
    else:
        package, version, with_dependencies = _ON_CONDA_FORGE[name]
        conda_prefix(package, version, instead=f"put {name} on PATH", with_dependencies=with_dependencies)


def install_node_packages():
    """Those of the example gRPC worker, into its own folder, unless they are newer than its package.json."""
    folder, node = Path(__file__).parents[2] / "examples/workers/grpc", program("node")
    installed = folder / "node_modules/.package-lock.json"
    if installed.exists() and installed.stat().st_mtime >= (folder / "package.json").stat().st_mtime:
        return
    path = os.pathsep.join([str(node.parent), os.environ["PATH"]])
    if not (npm := shutil.which("npm", path=path)):
        raise SetupError("put npm on PATH, to install the packages of the example gRPC worker")
    command = [npm, "install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"could not install the packages of the example gRPC worker. npm said:\n{done.stderr}")


def _find(name):
    if on_path := shutil.which(name):
        return Path(on_path)
    if name == "promtool":
        path = cache_dir() / "promtool/usr/bin/promtool"
    else:
        package, version, _ = _ON_CONDA_FORGE[name]
        path = cache_dir() / f"{package}-{version}" / "bin" / name
    return path if path.exists() else None


def _unpack_promtool(target):
    """conda-forge's Prometheus comes without it. apt gets package lists of its own, so this needs no root."""
    if not shutil.which("apt-get"):
        raise SetupError("put promtool, which comes with Prometheus, on PATH")
    scratch = target.parent

    def run(*command):
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            raise SetupError(f"could not download promtool; put it on PATH. {command[0]} said:\n{done.stderr}")
        return done.stdout

    (scratch / "lists/partial").mkdir(parents=True)
    own_state = ["-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}"]
    run("apt-get", *own_state, "update")
    # Later releases of Debian give it a package of its own.
    package = "promtool" if run("apt-cache", *own_state, "search", "--names-only", "^promtool$") else "prometheus"
    run("apt-get", *own_state, "download", package)
    run("dpkg-deb", "--extract", *scratch.glob("*.deb"), target)
