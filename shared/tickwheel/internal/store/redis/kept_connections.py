"""Sending single commands to Redis cheaply.

Taking a connection from redis-py's pool, and timing the write and the read apart, cost more than the command itself.
So a connection is kept for the next command, and one timer covers both.
"""

import asyncio
import time
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection

from tickwheel.internal.store.redis.connection import RedisClient

MOST_KEPT = 8
# After this long a connection goes back to the pool, which is where a Sentinel's new primary is noticed.
_KEEP_SECONDS = 1.0


class _Loan(NamedTuple):
    connection: AbstractConnection
    timeout: float | None
    ends: float


class KeptConnections:
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._kept: list[_Loan] = []

    async def send(self, *command: Any) -> Any:
        redis = self._redis
        if not isinstance(redis, Redis):
            return await redis.execute_command(*command)  # it must follow redirections
        loan = await self._borrow(redis)
        try:
            async with asyncio.timeout(loan.timeout):
                await loan.connection.send_command(*command)
                return await loan.connection.read_response()
        except TimeoutError:
            raise exceptions.TimeoutError(f"no reply within {loan.timeout:g} s") from None
        finally:
            # A URL can set a small pool, whose waiters are woken only by a connection that goes back.
            has_room = len(self._kept) < min(MOST_KEPT, redis.connection_pool.max_connections // MOST_KEPT)
            # redis-py disconnects whenever a reply is left unread.
            if has_room and loan.connection.is_connected:
                self._kept.append(loan)
            else:
                await _give_back(redis, loan)

    async def _borrow(self, redis: Redis) -> _Loan:
        while self._kept:
            loan, is_sound = self._kept.pop(), False
            try:
                is_sound = time.monotonic() < loan.ends and not await loan.connection.can_read()
            except exceptions.ConnectionError:
                pass  # the server has closed it
            finally:
                if not is_sound:
                    await _give_back(redis, loan)
            if is_sound:
                return loan
        connection = await redis.connection_pool.get_connection()  # type: ignore[no-untyped-call]
        timeout, connection.socket_timeout = connection.socket_timeout, None
        return _Loan(connection, timeout, time.monotonic() + _KEEP_SECONDS)


async def _give_back(redis: Redis, loan: _Loan) -> None:
    loan.connection.socket_timeout = loan.timeout
    await redis.connection_pool.release(loan.connection)
