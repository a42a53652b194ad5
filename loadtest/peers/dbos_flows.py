"""DBOS on PostgreSQL, in its fastest form: each job is a step, and workflows run where they are started."""

import asyncio
import os

import uvloop
from dbos import DBOS

from loadtest.harness.members import run_member
from loadtest.harness.recorder import start_writing
from loadtest.peers.adapter import TUNING
from loadtest.peers.flow_adapter import Member, plans


@DBOS.step()
def step(member: Member, inputs: list[int]) -> int:
    return run_member(member["n"], inputs)


@DBOS.workflow()
def chain(members: list[Member]) -> None:
    inputs: list[int] = []
    for member in members:
        inputs = [step(member, inputs)]


@DBOS.step()
async def concurrent_step(member: Member, inputs: list[int]) -> int:
    return run_member(member["n"], inputs)


@DBOS.workflow()
async def fan(members: list[Member]) -> None:
    results = await asyncio.gather(*(concurrent_step(member, []) for member in members[:-1]))
    await concurrent_step(members[-1], results)


def submit() -> None:
    start_writing()
    # With no key for Conductor and no OTLP endpoint, it connects only to its database.
    DBOS(config={"name": "peer", "system_database_url": os.environ["BENCH_SERVER"], "log_level": "WARNING", **TUNING})
    DBOS.launch()
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        for shape, flows in plans():
            for members in flows:  # this peer has no bulk call
                runner.run(fan(members)) if shape == "fan" else DBOS.start_workflow(chain, members)


if __name__ == "__main__":
    submit()
