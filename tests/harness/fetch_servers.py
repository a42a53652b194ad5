"""Fetch what the tests run, side by side, before they all wait for it: python -m tests.harness.fetch_servers"""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.harness import programs
from tickwheel.errors import SetupError
from tickwheel_cli.local.java import java_program
from tickwheel_cli.local.kafka_jars import kafka_classpath
from tickwheel_cli.local.redis_server import redis_program


def install_or_warn(install, *arguments):
    """Only a few tests need each of these. They will fail, and the rest can still run."""
    try:
        install(*arguments)
    except SetupError as error:
        print(f"warning: {error}", file=sys.stderr)


def fetch_all():
    missing = programs.agree_on_missing()
    with ThreadPoolExecutor() as pool:
        fetches = [pool.submit(each) for each in (java_program, kafka_classpath, redis_program)]
        installs = {name: pool.submit(install_or_warn, programs.install, name) for name in missing}
        if "node" in installs:
            installs["node"].result()
        install_or_warn(programs.install_node_packages)
        for fetch in [*fetches, *installs.values()]:
            fetch.result()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the threads
    try:
        if "--only-redis" in sys.argv:
            redis_program()
        else:
            fetch_all()
    except SetupError as error:
        sys.exit(str(error))
