"""Fetch Redis and Kafka side by side, before every test waits for them: python -m tests.harness.fetch_servers"""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

from tickwheel.errors import SetupError
from tickwheel_cli.local.java import java_program
from tickwheel_cli.local.kafka_jars import kafka_classpath
from tickwheel_cli.local.redis_server import redis_program

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the threads
    try:
        with ThreadPoolExecutor() as pool:
            for fetch in [pool.submit(each) for each in (java_program, kafka_classpath, redis_program)]:
                fetch.result()
    except SetupError as error:
        sys.exit(str(error))
