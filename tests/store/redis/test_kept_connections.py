"""A connection that is kept between commands must never give one command another's reply."""

import asyncio

import pytest
from redis import exceptions

from tickwheel.internal.store.redis import kept_connections
from tickwheel.internal.store.redis.connection import connect
from tickwheel.internal.store.redis.kept_connections import MOST_KEPT, KeptConnections


@pytest.fixture
async def redis(redis_server):
    client = connect(redis_server.url)
    yield client
    await client.aclose()


@pytest.fixture
def kept(redis, monkeypatch):
    monkeypatch.setattr(kept_connections, "_KEEP_SECONDS", 3600)
    return KeptConnections(redis)


def lent(redis):
    return len(redis.connection_pool._in_use_connections)


async def blocked(kept, redis):
    """A command that Redis has received, and will not answer."""
    id = await kept.send("CLIENT", "ID")
    task = asyncio.create_task(kept.send("BLPOP", "no-such-list", 0))
    while "b" not in (await redis.client_list(client_id=[id]))[0]["flags"]:
        pass
    return id, task


async def test_an_error_reply_leaves_the_connection_in_use(kept):
    id = await kept.send("CLIENT", "ID")
    with pytest.raises(exceptions.ResponseError):
        await kept.send("NO-SUCH-COMMAND")
    assert await kept.send("CLIENT", "ID") == id


async def test_a_cancelled_command_takes_its_connection_with_it(kept, redis):
    id, task = await blocked(kept, redis)
    task.cancel()
    await asyncio.wait([task])

    assert lent(redis) == 0
    assert await kept.send("CLIENT", "ID") not in (id, None)


async def test_a_command_with_no_reply_times_out(kept, redis):
    connection = await redis.connection_pool.get_connection()
    connection.socket_timeout = 0.05  # only now, or the handshake would have to be as quick
    await redis.connection_pool.release(connection)

    with pytest.raises(exceptions.TimeoutError, match=r"no reply within 0\.05 s"):
        await kept.send("BLPOP", "no-such-list", 0)
    assert (lent(redis), connection.is_connected, connection.socket_timeout) == (0, False, 0.05)


async def test_a_connection_that_redis_closed_while_it_was_kept_fails_no_command(kept, redis):
    id = await kept.send("CLIENT", "ID")
    assert await redis.client_kill_filter(_id=id) == 1
    await redis.ping()  # by now the loop has seen it close

    assert await kept.send("CLIENT", "ID") != id


async def test_few_connections_are_kept_and_each_goes_back_to_the_pool_in_time(kept, redis, monkeypatch):
    monkeypatch.setattr(kept_connections, "_KEEP_SECONDS", 0)
    replies = await asyncio.gather(*(kept.send("ECHO", n) for n in range(30)))
    assert replies == [b"%d" % n for n in range(30)]
    assert lent(redis) == MOST_KEPT

    await kept.send("PING")
    assert lent(redis) == 1


@pytest.mark.parametrize("size", [1, 8])
async def test_a_small_pool_is_not_starved(redis_server, size):
    async with connect(f"{redis_server.url}?max_connections={size}") as redis:
        kept = KeptConnections(redis)
        assert await asyncio.gather(*(kept.send("ECHO", "x") for _ in range(20))) == [b"x"] * 20
        assert await redis.ping()
