"""Looking at a primary over a connection of its own, which never queues behind calls."""

import asyncio
from contextlib import suppress
from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from tickwheel.internal.store.redis.connection import TIMEOUT_SECONDS

# A Cluster's primary gets two tries of this length, so that a hang is known within 3 s.
_CLUSTER_SECONDS = 1.0
_WAIT_MS = 500
_TOUCH = "#!lua flags=allow-oom\nreturn redis.call('INCR', KEYS[1] .. 'waits')"


def touch(prefix: str) -> tuple[Any, ...]:
    """Return the write that goes before WAIT.

    A repeated call may write nothing, and WAIT would then succeed although no replica has the first call's write.
    """
    return "EVAL", _TOUCH, 1, prefix


class Probe:
    """`prefix` is that of a shard which the server holds."""

    def __init__(self, redis: Redis, prefix: str, is_cluster: bool) -> None:
        self.prefix = prefix
        self.is_cluster = is_cluster
        self._redis = redis

    async def read_info(self) -> dict[str, Any]:
        if not self.is_cluster:
            return await self._read_info(TIMEOUT_SECONDS)
        # One timeout proves nothing, since it may be this process that stood still.
        with suppress(exceptions.TimeoutError):
            return await self._read_info(_CLUSTER_SECONDS)
        return await self._read_info(_CLUSTER_SECONDS)

    async def reaches_replica(self) -> bool:
        pipeline: Any = self._redis.pipeline(transaction=False)
        pipeline.execute_command(*touch(self.prefix)).execute_command("WAIT", 1, _WAIT_MS)
        return all(isinstance(reply, int) and reply > 0 for reply in await pipeline.execute(raise_on_error=False))

    async def disconnect(self) -> None:
        await self._redis.connection_pool.disconnect()

    async def _read_info(self, seconds: float) -> dict[str, Any]:
        try:
            async with asyncio.timeout(seconds):
                if self.is_cluster:
                    # A node that is cut off from its Cluster still answers INFO, but refuses anything with a key.
                    with suppress(exceptions.AskError):
                        await self._redis.exists(self.prefix)
                return dict(await self._redis.info("server", "replication"))
        except TimeoutError:
            raise exceptions.TimeoutError(f"no reply within {seconds:g} s") from None
