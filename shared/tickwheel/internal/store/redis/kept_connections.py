"""Sending commands to Redis cheaply.

Taking a connection from redis-py's pool, and timing the write and the read apart, cost more than the command itself.
So a connection is kept for the next command, and one timer covers both.
"""

import asyncio
import time
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection

MOST_KEPT = 8
# After this long a connection goes back to the pool, which checks it before lending it again.
_KEEP_SECONDS = 1.0


class _Loan(NamedTuple):
    connection: AbstractConnection
    timeout: float | None
    ends: float


class KeptConnections:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._kept: list[_Loan] = []

    async def send(self, *command: Any) -> Any:
        return (await self.send_all(command))[0]

    async def drop_all(self) -> None:
        """Have every later command use a new connection. Those under way are left to finish."""
        pool, kept, self._kept = self._redis.connection_pool, self._kept, []
        await pool.update_active_connections_for_reconnect()  # type: ignore[no-untyped-call]
        for loan in kept:
            await _give_back(self._redis, loan)
        await pool.disconnect(inuse_connections=False)

    async def send_all(self, *commands: tuple[Any, ...]) -> list[Any]:
        """Send commands in one write, on one connection. The first error among the replies is raised."""
        redis = self._redis
        loan = await self._borrow(redis)
        connection, replies = loan.connection, list[Any]()
        try:
            async with asyncio.timeout(loan.timeout):
                await connection.send_packed_command(connection.pack_commands(commands))
                while len(replies) < len(commands):
                    replies.append(await connection.read_response())
                return replies
        except exceptions.ResponseError as error:
            if len(commands) > 1:
                await connection.disconnect(nowait=True)  # later replies may be unread
            if replies and isinstance(error, exceptions.MovedError):
                # The first command has run, so it must not follow the redirection and run again.
                raise exceptions.ConnectionError("the shard moved in the middle of a call") from None
            raise
        except TimeoutError:
            raise exceptions.TimeoutError(f"no reply within {loan.timeout:g} s") from None
        finally:
            # A URL can set a small pool, whose waiters are woken only by a connection that goes back.
            has_room = len(self._kept) < min(MOST_KEPT, redis.connection_pool.max_connections // MOST_KEPT)
            # redis-py disconnects whenever a reply is left unread.
            is_wanted = connection.is_connected and not connection.should_reconnect()  # type: ignore[no-untyped-call]
            if has_room and is_wanted:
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
