"""Celery on its Redis broker, with late acknowledgement and no results."""

import os

from celery import Celery

from loadtest.harness.recorder import start_writing
from loadtest.peers.adapter import REDIS_URL, TUNING, batches, due_time, handle, is_worker

app = Celery("peer", broker=REDIS_URL)
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True, task_ignore_result=True)
task = app.task(name="task")(handle)


def work() -> None:
    start_writing()
    flags = [f"--{name}={value}" for name, value in TUNING.items()]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", "--loglevel=WARNING", f"--hostname={os.getpid()}@bench", *flags, *alone])


def submit() -> None:
    with app.producer_or_acquire() as producer:
        for jobs, is_delayed in batches():
            for job in jobs:  # this peer has no bulk call
                task.apply_async((job,), eta=due_time(job) if is_delayed else None, producer=producer)


if __name__ == "__main__":
    work() if is_worker() else submit()
