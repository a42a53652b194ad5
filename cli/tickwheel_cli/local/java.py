"""Java and Maven: the user's own where they will do, else conda-forge's."""

import os
import re
import shutil
import ssl
import subprocess
from functools import cache
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.conda import conda_prefix

OPENJDK_VERSION = "21.0.10"
MAVEN_VERSION = "3.9.16"
_OLDEST_JAVA = 17

_TRUST_STORE_BUILDER = Path(__file__).with_name("TrustStore.java")


def java_program() -> Path:
    return _java_home() / "bin" / "java"


def maven_program() -> Path:
    if on_path := shutil.which("mvn"):
        return Path(on_path)
    prefix = conda_prefix("maven", MAVEN_VERSION, instead="put mvn on PATH", with_dependencies=False)
    return prefix / "bin" / "mvn"


def maven_environment(scratch: Path) -> dict[str, str]:
    """Return the environment in which Maven finds Java and trusts the system's certificate authorities."""
    environment = {**os.environ, "JAVA_HOME": str(_java_home())}
    if _users_java_home() is None:
        _build_trust_store(scratch / "trusted.jks")
        # Maven splits its options at spaces, so the path is relative; the user's own options come last and win.
        environment["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore=trusted.jks {environment.get('MAVEN_OPTS', '')}"
    return environment


def _java_home() -> Path:
    instead = f"put Java {_OLDEST_JAVA} or newer on PATH"
    return _users_java_home() or conda_prefix("openjdk", OPENJDK_VERSION, instead=instead) / "lib" / "jvm"


def _users_java_home() -> Path | None:
    on_path = shutil.which("java")
    return _home_if_recent(on_path) if on_path else None


@cache
def _home_if_recent(java: str) -> Path | None:
    """Ask Java for its home and version. It may be a version manager's shim, or macOS's stub with no Java behind it."""
    answer = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True).stderr
    version = re.search(r"java\.specification\.version = (\d+)", answer)
    home = re.search(r"java\.home = (.+)", answer)
    return Path(home[1]) if home and version and int(version[1]) >= _OLDEST_JAVA else None


def _build_trust_store(store: Path) -> None:
    """Copy the system's certificate authorities, because conda-forge's Java lacks a company's private one."""
    system = ssl.get_default_verify_paths()
    certificates = [Path(system.cafile)] if system.cafile else []
    if system.capath:
        certificates += Path(system.capath).iterdir()
    builder = subprocess.run(
        [java_program(), _TRUST_STORE_BUILDER, store, *certificates], capture_output=True, text=True
    )
    if builder.returncode != 0:
        raise SetupError(f"could not give Java the system's certificate authorities: {builder.stderr.strip()}")
