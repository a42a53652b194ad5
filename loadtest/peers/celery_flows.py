"""Celery's chords and chains on Redis, with late acknowledgement."""

import os

from celery import Celery, chain, chord

from loadtest.harness.members import run_member
from loadtest.harness.recorder import start_writing
from loadtest.peers.adapter import REDIS_URL, TUNING, is_worker
from loadtest.peers.flow_adapter import Member, plans

app = Celery("peer", broker=REDIS_URL, backend=REDIS_URL)
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)


# Only a chord's parts store their results. A chain carries each in its next message.
@app.task(name="part")
def part(member: Member) -> int:
    return run_member(member["n"], [])


@app.task(name="join", ignore_result=True)
def join(results: list[int], member: Member) -> int:
    return run_member(member["n"], results)


@app.task(name="link", ignore_result=True)
def link(result: int, member: Member) -> int:
    return run_member(member["n"], [result])


def work() -> None:
    start_writing()
    flags = [f"--{name}={value}" for name, value in TUNING.items()]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", "--loglevel=WARNING", f"--hostname={os.getpid()}@bench", *flags, *alone])


def submit() -> None:
    with app.producer_or_acquire() as producer:
        for shape, flows in plans():
            for members in flows:  # this peer has no bulk call
                if shape == "fan":
                    flow = chord([part.s(member) for member in members[:-1]], join.s(members[-1]))
                else:
                    flow = chain(link.s(0, members[0]), *(link.s(member) for member in members[1:]))
                flow.apply_async(producer=producer)


if __name__ == "__main__":
    work() if is_worker() else submit()
