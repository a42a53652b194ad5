"""Ending asyncio tasks."""

import asyncio
from collections.abc import Collection, Coroutine
from typing import Any


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    # A task is cancelled repeatedly, because redis-py may swallow a cancellation that coincides with a timeout.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.2)


async def until_one_ends(*work: Coroutine[Any, Any, None]) -> None:
    """Run coroutines side by side until one has returned or raised, and then end the others."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(tasks)
    await asyncio.gather(*done)
