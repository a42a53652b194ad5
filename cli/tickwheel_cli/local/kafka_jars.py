"""Apache Kafka's jars, fetched once by Maven, which obeys the user's mirrors and proxies."""

import hashlib
import shutil
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.cache import cached, download_with_progress
from tickwheel_cli.local.child import Child
from tickwheel_cli.local.java import maven_environment, maven_program

_POM = Path(__file__).with_name("pom.xml")
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def kafka_classpath() -> str:
    """Return the class path of the broker that pom.xml pins, fetching it on first use."""
    pom_digest = hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
    return str(cached(f"kafka-{pom_digest}", _fetch_jars) / "*")


def _fetch_jars(staging: Path) -> None:
    scratch = staging.parent
    shutil.copy(_POM, scratch)
    command: list[str | Path] = [maven_program(), "--batch-mode", "--quiet", "--strict-checksums", _COPY_DEPENDENCIES]
    # A repository of our own leaves the user's alone, and cannot remember a failed download.
    command += ["-Dmaven.repo.local=repository", "-DincludeScope=runtime", f"-DoutputDirectory={staging.name}"]
    maven = Child("mvn", command, env=maven_environment(scratch), cwd=scratch, log_path=scratch / "maven.log")
    if not download_with_progress("Apache Kafka, about 110 MB,", maven, scratch):
        raise SetupError(
            f"could not download Apache Kafka ({_first_error(maven)}). Check the network, name a mirror or proxy in "
            "Maven's settings.xml, or set TICKWHEEL_KAFKA_BOOTSTRAP to a running broker"
        )


def _first_error(maven: Child) -> str:
    errors = (line.partition("[ERROR] ")[2] for line in maven.log_tail(100).splitlines())
    return next(filter(None, errors), maven.log_tail(1) or f"mvn {maven.ending}")
