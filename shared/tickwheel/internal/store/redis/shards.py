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
from redis.asyncio.sentinel import MasterNotFoundError, SentinelConnectionPool

from tickwheel.errors import Conflict, SetupError, TickwheelError, Unavailable
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.format.write_counters import WriteCounters, is_counted
from tickwheel.internal.store.ids import shard_prefix
from tickwheel.internal.store.journal.gate import BehindJournal, JournalGate
from tickwheel.internal.store.redis.clock import RedisClock
from tickwheel.internal.store.redis.cluster_nodes import ClusterNodes
from tickwheel.internal.store.redis.connection import REDIS_ERRORS as REDIS_ERRORS
from tickwheel.internal.store.redis.connection import address, connect
from tickwheel.internal.store.redis.routes import Directory, Routes
from tickwheel.internal.store.redis.scripts import Script, load_script
from tickwheel.internal.store.redis.sentinels import Sentinels

log = logging.getLogger(__name__)

_MOST_REDIRECTIONS = 3
_LISTEN_PING_SECONDS = 5
# This limits the bytes of arguments, summed over the shards of one command. Long arguments, such as every queue, mean
# much work on each shard.
_SWEEP_BYTES = 32 * 1024


class RedisFull(Unavailable):
    """Redis is at its maxmemory, and has run none of the script."""


class _ScriptFailed(exceptions.ResponseError):
    """Its message names the Lua file and line."""


class Shards:
    """The one way to Redis. `test_clock` gives epoch milliseconds to use in place of Redis's own."""

    def __init__(self, settings: Settings, test_clock: Callable[[], float] | None = None) -> None:
        self.settings = settings
        self.count = settings.shards
        self.all = range(self.count)
        self.clock = RedisClock()
        self.writes = WriteCounters(self.count)
        self.journal = JournalGate(self.count, self.writes, self.run)
        # This client is for commands that belong to no one shard, such as SCAN.
        self.redis = connect(settings.redis_url)
        # Only in a Cluster can some shards be away while others answer.
        self.is_cluster = isinstance(self.redis, RedisCluster)
        self._test_clock = test_clock
        self._prefixes = [shard_prefix(settings.namespace, shard, self.count) for shard in self.all]
        # Redis's MessagePack has no binary type.
        self._pack = msgpack.Packer(use_bin_type=False).pack
        self._shards_by_prefix = {prefix: shard for shard, prefix in enumerate(self._prefixes)}
        self.routes = Routes(settings, self._prefixes, self._directory(), self.is_cluster)

    async def close(self) -> None:
        with suppress(*REDIS_ERRORS):
            await self.routes.close()
            await self.redis.aclose()

    def takes_writes(self, shard: int) -> bool:
        """Return False for a shard of a Cluster that is known to be away, so that work can go to another."""
        return not self.is_cluster or self.routes.takes_writes(shard)

    def next_writable(self, shard: int) -> int:
        """Return this shard, or if it is away the next that is not."""
        following = ((shard + step) % self.count for step in self.all)
        return next(filter(self.takes_writes, following), shard % self.count)

    async def run(self, script: str, shard: int, /, **args: Any) -> Any:
        """Run a script. After `Unavailable` it may or may not have run."""
        return (await self.run_timed(script, shard, args))[0]

    async def run_durably(self, script: str, shard: int, /, **args: Any) -> Any:
        """Run a script whose write will be acknowledged to someone, waiting for a replica and for the journal."""
        if awaits_journal := self.journal.holds(script, args):
            self.journal.check_writable(shard)
        value = await self.writes.count(script, shard, args, lambda: self.run_timed(script, shard, args, True))
        if awaits_journal:
            await self.journal.wait(shard, has_written=is_counted(script))
        return value

    async def wait_for_journal(self) -> None:
        """Call this after searching for things to change. A repeat does not find what its first try has changed, and
        the journal may lack that."""
        if self.journal.holds_acknowledgements:
            waits = (self.journal.wait(shard, has_written=False) for shard in filter(self.takes_writes, self.all))
            await asyncio.gather(*waits)

    async def run_timed(
        self, script: str, shard: int, args: Mapping[str, Any], durably: bool = False
    ) -> tuple[Any, int]:
        """Run a script, and return its reply with the time at which it ran."""
        try:
            [(value, clock)] = await self._evaluate(load_script(script), self._arguments(shard, args), durably)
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
        await self.listen_for_text(channel, lambda text: on_wake(shards[text]) if text in shards else None)

    async def listen_for_text(self, channel: str, on_hint: Callable[[bytes], None]) -> None:
        while True:
            try:
                # A Cluster passes each hint to all its nodes.
                primary = await self.routes.primary_of(self.next_writable(0))
                async with primary.redis.pubsub() as subscription:
                    await subscription.subscribe(f"{self.settings.namespace}:{channel}")
                    silences = 0
                    while silences < 2 and primary.absence is None:
                        message = await subscription.get_message(timeout=_LISTEN_PING_SECONDS)
                        silences = 0 if message else silences + 1
                        if silences:
                            await subscription.ping()
                        elif message["type"] == "message":
                            on_hint(message["data"])
            except REDIS_ERRORS as error:
                log.debug("not listening for hints: %s", self.explain(error))
            await asyncio.sleep(0.5)

    async def server_info(self, *sections: str, partial: bool = False) -> dict[str, dict[str, Any]]:
        """Return INFO from each primary, by its address. With `partial`, those that are away are left out."""
        try:
            for shard in (self.next_writable(0),) if partial else self.all:
                await self.routes.primary_of(shard)
            return {
                primary.address: await primary.redis.info(*sections)
                for primary in list(self.routes.primaries.values())
                if not (partial and self.is_cluster and primary.absence)
            }
        except REDIS_ERRORS as error:
            raise self.explain(error) from None

    def explain(self, error: BaseException) -> TickwheelError:
        where = f"Redis at {address(self.settings.redis_url)}"
        if isinstance(error, exceptions.OutOfMemoryError):
            return RedisFull(f"{where} is full (maxmemory); new jobs are refused while accepted ones drain")
        if "BEHIND_JOURNAL" in str(error):
            return BehindJournal(where)
        if "REBUILD_LOST" in str(error):
            return Conflict("another rebuild has begun in this namespace, or Redis has lost this one's writes")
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
        if isinstance(error, exceptions.MovedError) and not self.is_cluster:
            return SetupError(f"{where} is a node of a Cluster; start TICKWHEEL_REDIS_URL with redis+cluster://")
        if isinstance(error, _ScriptFailed):
            return TickwheelError(f"a script failed in {where}: {error}")
        return Unavailable(f"{where} is unavailable: {error or type(error).__name__}")

    def _directory(self) -> Directory | None:
        if isinstance(self.redis, RedisCluster):
            seeds = list(self.redis.nodes_manager.startup_nodes)
            return ClusterNodes(self.settings.redis_url, seeds, self._prefixes)
        if isinstance(pool := self.redis.connection_pool, SentinelConnectionPool):
            return Sentinels(pool.sentinel_manager.sentinels, pool.service_name, self.count)
        return None

    def _arguments(self, shard: int | None, args: Mapping[str, Any]) -> tuple[Any, ...]:
        if of_journal := self.journal.arguments(shard):
            args = {**args, **of_journal}
        arguments = (1, self._prefixes[shard or 0], self._pack(args))
        return arguments if self._test_clock is None else (*arguments, self._test_clock())

    async def _evaluate(
        self, script: Script, arguments: tuple[Any, ...], durably: bool = False
    ) -> list[tuple[Any, float]]:
        """Return each shard's reply, with the time at which it was made."""
        sent = time.monotonic()
        try:
            try:
                raw = await self._send(("EVALSHA", script.sha, *arguments), durably)
            except exceptions.NoScriptError:
                raw = await self._send(("EVAL", script.source, *arguments), durably)
        except exceptions.ResponseError as error:
            located = script.with_source_lines(str(error))
            if located != str(error) and type(error) is exceptions.ResponseError:
                raise _ScriptFailed(located) from None
            raise
        received = time.monotonic()
        replies = [msgpack.unpackb(each, raw=True) for each in (raw if isinstance(raw, list) else [raw])]
        self.clock.observe(replies[-1][0], sent, received)
        return [(value, clock) for clock, value in replies]

    async def _send(self, command: tuple[Any, ...], durably: bool, redirections: int = 0) -> Any:
        prefix = command[3]
        shard = self._shards_by_prefix[prefix]
        primary = await self.routes.primary_of(shard)
        try:
            return await (primary.send_durably(command, prefix) if durably else primary.send(command))
        except exceptions.MovedError as moved:
            if not self.is_cluster or redirections == _MOST_REDIRECTIONS:
                raise
            self.routes.redirect(shard, moved.host, moved.port)
            return await self._send(command, durably, redirections + 1)

    async def _run_together(self, script: str, shards: list[int], args: Mapping[str, Any]) -> dict[int, Any]:
        """Run a script on many shards in one command.

        A command costs the client more than a light script costs Redis.
        """
        _, _, *values = self._arguments(None, args)
        at_once, replies = max(1, _SWEEP_BYTES // len(values[0])), {}
        for first in range(0, len(shards), at_once):
            some = shards[first : first + at_once]
            arguments = (len(some), *(self._prefixes[shard] for shard in some), *values)
            for shard, (value, _) in zip(some, await self._evaluate(load_script(script, True), arguments), strict=True):
                replies[shard] = value
        return replies
