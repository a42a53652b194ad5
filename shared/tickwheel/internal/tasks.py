"""Ending asyncio tasks."""

import asyncio
from collections.abc import Collection
from typing import Any


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    # A task is cancelled repeatedly, because redis-py may swallow a cancellation that coincides with a timeout.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.2)
