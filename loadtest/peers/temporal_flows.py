"""Temporal on its dev server, with each job an activity."""

import asyncio
import os
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from loadtest.harness.members import run_member
from loadtest.harness.recorder import start_writing
from loadtest.peers.adapter import TUNING, is_worker
from loadtest.peers.flow_adapter import Member, plans

_QUEUE = "bench"
_SUBMITS_IN_FLIGHT = 32


@activity.defn
async def job(member: Member, inputs: list[int]) -> int:
    return run_member(member["n"], inputs)


async def _run_job(member: Member, inputs: list[int]) -> int:
    return int(await workflow.execute_activity(job, args=[member, inputs], start_to_close_timeout=timedelta(minutes=5)))


@workflow.defn(name="chain")
class Chain:
    @workflow.run
    async def run(self, members: list[Member]) -> None:
        inputs: list[int] = []
        for member in members:
            inputs = [await _run_job(member, inputs)]


@workflow.defn(name="fan")
class Fan:
    @workflow.run
    async def run(self, members: list[Member]) -> None:
        await _run_job(members[-1], await asyncio.gather(*(_run_job(member, []) for member in members[:-1])))


async def work() -> None:
    client = await Client.connect(os.environ["BENCH_SERVER"])
    start_writing()
    await Worker(
        client,
        task_queue=_QUEUE,
        workflows=[Chain, Fan],
        activities=[job],
        workflow_runner=UnsandboxedWorkflowRunner(),
        **TUNING,
    ).run()


async def submit() -> None:
    client = await Client.connect(os.environ["BENCH_SERVER"])
    in_flight = asyncio.Semaphore(_SUBMITS_IN_FLIGHT)

    async def start(shape: str, members: list[Member]) -> None:
        async with in_flight:
            await client.start_workflow(shape, members, id=str(members[0]["n"]), task_queue=_QUEUE)

    for shape, flows in plans():
        await asyncio.gather(*(start(shape, members) for members in flows))


if __name__ == "__main__":
    uvloop.run(work() if is_worker() else submit())
