"""Running scripts on shards. Arguments and replies travel as one MessagePack value; strings come back as bytes."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgpack
from redis import exceptions
from redis.asyncio.cluster import RedisCluster
from redis.asyncio.sentinel import MasterNotFoundError

from tickwheel.errors import SetupError, TickwheelError, Unavailable
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.ids import shard_prefix
from tickwheel.internal.store.redis.clock import RedisClock
from tickwheel.internal.store.redis.connection import MOST_CONNECTIONS, address, connect
from tickwheel.internal.store.redis.kept_connections import MOST_KEPT, KeptConnections
from tickwheel.internal.store.redis.scripts import Script, load_script

log = logging.getLogger(__name__)

REDIS_ERRORS = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
_REPLICA_WAIT_MS = 1500
# This write goes before WAIT. A repeated call may write nothing, and WAIT would then succeed although no replica has
# the first call's write.
_TOUCH = "#!lua flags=allow-oom\nreturn redis.call('INCR', KEYS[1] .. 'waits')"
_LISTEN_PING_SECONDS = 5
# This limits the bytes of arguments, summed over the shards of one command. Long arguments, such as every queue, mean
# much work on each shard.
_SWEEP_BYTES = 32 * 1024


class _ScriptFailed(exceptions.ResponseError):
    """Its message names the Lua file and line."""


class Shards:
    """The one way to Redis. `test_clock` gives epoch milliseconds to use in place of Redis's own."""

    def __init__(self, settings: Settings, test_clock: Callable[[], float] | None = None) -> None:
        self.settings = settings
        self.count = settings.shards
        self.all = range(self.count)
        self.clock = RedisClock()
        self.redis = connect(settings.redis_url)
        # Only in a Cluster can some shards be away while others answer.
        self.is_cluster = isinstance(self.redis, RedisCluster)
        self._test_clock = test_clock
        self._prefixes = [shard_prefix(settings.namespace, shard, self.count) for shard in self.all]
        # Redis's MessagePack has no binary type.
        self._pack = msgpack.Packer(use_bin_type=False).pack
        self._kept = KeptConnections(self.redis)
        self._connections = asyncio.Semaphore(MOST_CONNECTIONS - MOST_KEPT - 4)

    async def close(self) -> None:
        with suppress(*REDIS_ERRORS):
            await self.redis.aclose()
            for sentinel in getattr(getattr(self._pool(), "sentinel_manager", None), "sentinels", ()):
                await sentinel.aclose()

    async def run(self, script: str, shard: int, /, **args: Any) -> Any:
        """Run a script. After `Unavailable` it may or may not have run."""
        return (await self.run_timed(script, shard, args))[0]

    async def run_durably(self, script: str, shard: int, /, **args: Any) -> Any:
        """Run a script whose write will be acknowledged to someone, waiting for replicas if so configured."""
        return (await self.run_timed(script, shard, args, self.settings.redis_wait_replicas))[0]

    async def run_timed(self, script: str, shard: int, args: Mapping[str, Any], replicas: int = 0) -> tuple[Any, int]:
        """Run a script, and return its reply with the time at which it ran."""
        try:
            [(value, clock)] = await self._evaluate(load_script(script), self._arguments(shard, args), replicas)
        except REDIS_ERRORS as error:
            raise self.explain(error) from None
        return value, int(clock)

    async def sweep(self, script: str, shards: Iterable[int], /, **args: Any) -> dict[int, Any]:
        """Run a light script on several shards at once. Shards that cannot be reached are left out, unless all are."""
        shards = list(shards)
        if len(shards) > 1 and not self.is_cluster:
            try:
                return await self._run_together(script, shards, args)
            except exceptions.ResponseError:
                pass  # asked one by one, a shard that fails holds back no other
            except REDIS_ERRORS as error:
                raise self.explain(error) from None
        replies = await asyncio.gather(*(self.run(script, shard, **args) for shard in shards), return_exceptions=True)
        failures = [reply for reply in replies if isinstance(reply, BaseException)]
        for failure in failures:
            if len(failures) == len(shards) or not isinstance(failure, Unavailable):
                raise failure
        return {
            shard: reply for shard, reply in zip(shards, replies, strict=True) if not isinstance(reply, Unavailable)
        }

    async def sweep_all(self, script: str, /, **args: Any) -> list[Any]:
        """Run a light script on every shard, for an answer that would be wrong without one of them."""
        replies = await self.sweep(script, self.all, **args)
        if len(replies) < self.count:
            raise Unavailable(f"{self.count - len(replies)} of the {self.count} Redis shards cannot be reached")
        return list(replies.values())

    async def listen(self, channel: str, on_wake: Callable[[int], None]) -> None:
        """Call `on_wake` with the shard of each hint on a channel, for ever. Hints may be lost."""
        shards = {prefix.encode(): shard for shard, prefix in enumerate(self._prefixes)}
        while True:
            try:
                async with self.redis.pubsub() as subscription:
                    await subscription.subscribe(f"{self.settings.namespace}:{channel}")
                    silences = 0
                    while silences < 2:
                        message = await subscription.get_message(timeout=_LISTEN_PING_SECONDS)
                        silences = 0 if message else silences + 1
                        if silences:
                            await subscription.ping()
                        elif message["type"] == "message" and message["data"] in shards:
                            on_wake(shards[message["data"]])
            except REDIS_ERRORS as error:
                log.debug("not listening for hints: %s", self.explain(error))
                await asyncio.sleep(0.5)

    async def server_info(self, section: str = "default") -> dict[str, dict[str, Any]]:
        """Return INFO from each primary, by its address."""
        try:
            if not isinstance(self.redis, RedisCluster):
                return {address(self.settings.redis_url): await self.redis.info(section)}
            await self.redis.initialize()
            return {node.name: await self.redis.info(section, target_nodes=node) for node in self.redis.get_primaries()}
        except REDIS_ERRORS as error:
            raise self.explain(error) from None

    def explain(self, error: BaseException) -> TickwheelError:
        where = f"Redis at {address(self.settings.redis_url)}"
        if isinstance(error, exceptions.OutOfMemoryError):
            return Unavailable(f"{where} is full (maxmemory); new jobs are refused while accepted ones drain")
        if isinstance(error.__cause__ or error, exceptions.AuthenticationError):
            return SetupError(f"{where} refused the user name or password in TICKWHEEL_REDIS_URL")
        if isinstance(error, exceptions.NoPermissionError) or "ACL failure" in str(error):
            namespace = self.settings.namespace
            return SetupError(
                f"{where} refused a command ({error}); grant the user ~{namespace}:* &{namespace}:* +@all"
            )
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return SetupError(f"{where} has a certificate that is not trusted; add ?ssl_ca_certs=FILE to the URL")
        # This error's own message is not shown, because it runs to thousands of characters, with the cause at the end.
        if isinstance(error, MasterNotFoundError) and "AuthenticationError" in str(error):
            return SetupError(f"{where} refused sentinel_username or sentinel_password in TICKWHEEL_REDIS_URL")
        if isinstance(error, MasterNotFoundError):
            return Unavailable(f"{where} is unavailable: no sentinel answered with a primary for that service")
        if isinstance(error, _ScriptFailed):
            return TickwheelError(f"a script failed in {where}: {error}")
        return Unavailable(f"{where} is unavailable: {error or type(error).__name__}")

    def _pool(self) -> Any:
        return getattr(self.redis, "connection_pool", None)

    def _arguments(self, shard: int, args: Mapping[str, Any]) -> tuple[Any, ...]:
        arguments = (1, self._prefixes[shard], self._pack(args))
        return arguments if self._test_clock is None else (*arguments, self._test_clock())

    async def _evaluate(self, script: Script, arguments: tuple[Any, ...], replicas: int = 0) -> list[tuple[Any, float]]:
        """Return each shard's reply, with the time at which it was made."""
        async with self._connections:
            sent = time.monotonic()
            try:
                try:
                    raw = await self._send(("EVALSHA", script.sha, *arguments), replicas)
                except exceptions.NoScriptError:
                    raw = await self._send(("EVAL", script.source, *arguments), replicas)
            except exceptions.ResponseError as error:
                if (located := script.with_source_lines(str(error))) != str(error) and type(
                    error
                ) is exceptions.ResponseError:
                    raise _ScriptFailed(located) from None
                raise
        received = time.monotonic()
        replies = [msgpack.unpackb(each, raw=True) for each in (raw if isinstance(raw, list) else [raw])]
        self.clock.observe(replies[-1][0], sent, received)
        return [(value, clock) for clock, value in replies]

    async def _send(self, command: tuple[Any, ...], replicas: int) -> Any:
        if not replicas:
            return await self._kept.send(*command)
        # WAIT covers only its own connection, so it travels with the write.
        pipeline: Any = self.redis.pipeline(transaction=False)
        target, options = {}, {}
        if isinstance(self.redis, RedisCluster):
            await self.redis.initialize()
            target = {"target_nodes": self.redis.get_node_from_key(command[3])}
            # Redirections are off, because a write that followed its slot to another primary would leave WAIT on the
            # old one, where it confirms nothing.
            options = {"allow_redirections": False}
        pipeline.execute_command(*command, **target)
        pipeline.execute_command("EVAL", _TOUCH, 1, command[3], **target)
        pipeline.execute_command("WAIT", replicas, _REPLICA_WAIT_MS, **target)
        raw, touched, confirmed = await pipeline.execute(raise_on_error=False, **options)
        if isinstance(raw, exceptions.MovedError):
            await self.redis.execute_command("EVAL", _TOUCH, 1, command[3])  # learns where the slot is now
            return await self._send(command, replicas)
        for reply in (raw, touched, confirmed):
            if isinstance(reply, Exception):
                raise reply
        if confirmed < replicas:
            raise Unavailable(f"{confirmed} replicas have the write, and TICKWHEEL_REDIS_WAIT_REPLICAS is {replicas}")
        return raw

    async def _run_together(self, script: str, shards: list[int], args: Mapping[str, Any]) -> dict[int, Any]:
        """Run a script on many shards in one command.

        A command costs the client more than a light script costs Redis.
        """
        _, _, *values = self._arguments(0, args)
        at_once, replies = max(1, _SWEEP_BYTES // len(values[0])), {}
        for first in range(0, len(shards), at_once):
            some = shards[first : first + at_once]
            arguments = (len(some), *(self._prefixes[shard] for shard in some), *values)
            for shard, (value, _) in zip(some, await self._evaluate(load_script(script, True), arguments), strict=True):
                replies[shard] = value
        return replies
