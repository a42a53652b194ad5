"""Dramatiq on its Redis broker."""

import os
import sys

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.common import current_millis

from loadtest.harness.recorder import start_writing
from loadtest.peers.adapter import REDIS_URL, TUNING, batches, handle, is_worker


class Recorder(dramatiq.Middleware):
    def after_process_boot(self, broker: object) -> None:
        start_writing()


broker = RedisBroker(url=REDIS_URL)
broker.add_middleware(Recorder())
dramatiq.set_broker(broker)
task = dramatiq.actor(handle, actor_name="task")


def work() -> None:
    # Dramatiq reads these settings from the environment as it is imported.
    settings = {f"dramatiq_{name}": str(value) for name, value in TUNING.items() if name != "threads"}
    arguments = ["loadtest.peers.dramatiq_peer", "--processes", "1", "--threads", str(TUNING["threads"])]
    os.execve(sys.executable, [sys.executable, "-m", "dramatiq", *arguments], os.environ | settings)


def submit() -> None:
    for jobs, is_delayed in batches():
        for job in jobs:  # this peer has no bulk call, and only relative delays
            delay = max(0, round(job["due"] * 1000) - current_millis()) if is_delayed else None
            task.send_with_options(args=(job,), delay=delay)


if __name__ == "__main__":
    work() if is_worker() else submit()
