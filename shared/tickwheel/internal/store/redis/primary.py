"""One Redis primary: its own queue of calls, the wait for its replicas, and a probe that follows its state."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from tickwheel.errors import Unavailable
from tickwheel.internal.model.settings import WaitReplicas
from tickwheel.internal.store.redis.connection import MOST_CONNECTIONS, REDIS_ERRORS
from tickwheel.internal.store.redis.kept_connections import MOST_KEPT, KeptConnections
from tickwheel.internal.store.redis.probe import Probe, touch
from tickwheel.internal.store.redis.replicas import UNMARKED_SECONDS, Opinion, Replicas, has_had_replica, live_replicas
from tickwheel.internal.store.redis.shared_task import SharedTask

log = logging.getLogger(__name__)

REPLICA_WAIT_MS = 1500
_LOOK_SECONDS = 1.0
_HURRIED_SECONDS = 0.5
# Leave to go on without a replica lasts this long, so that a primary which was deposed meanwhile cannot use it.
_EXCUSED_SECONDS = 3.0
_MOST_CALLS = MOST_CONNECTIONS - MOST_KEPT - 4
# Calls that wait for a replica leave the other connections to those that do not, such as renewals.
_MOST_WAITING_CALLS = _MOST_CALLS - 12

# This gives others' opinion of a primary. Its second argument asks for a fresh one.
AskOthers = Callable[[str, bool], Awaitable[Opinion | None]]


class Primary:
    def __init__(self, address: str, redis: Redis, probe: Probe, wait: WaitReplicas, ask_others: AskOthers) -> None:
        self.address = address
        self.redis = redis
        self.probe = probe
        self.replicas = Replicas()
        # While this is set it says why calls are refused at once, and so are known not to have been sent.
        self.absence: str | None = None
        self.is_silent = False
        self._wait = wait
        self._ask_others = ask_others
        self._kept = KeptConnections(redis)
        self._calls = asyncio.Semaphore(_MOST_CALLS)
        self._waiting_calls = asyncio.Semaphore(_MOST_WAITING_CALLS)
        self._look, self._watch = SharedTask(self._look_once), SharedTask(self._look_for_ever)
        self._looked_at = -math.inf
        self._failure: Exception = exceptions.TimeoutError("it is slow to answer")
        self._run_id: str | None = None
        self._has_written = False
        self._watch.start()

    @property
    def takes_writes(self) -> bool:
        return self.absence is None and not (self._wait == "auto" and self.replicas.state == "awaited")

    async def close(self) -> None:
        """Stop watching. Calls that are under way may finish, but none is acknowledged without a replica."""
        await self._watch.cancel()
        await self._look.cancel()
        self.absence, self._looked_at = "has been replaced as a primary", -math.inf
        with suppress(*REDIS_ERRORS):
            await self._kept.drop_all()
            await self.probe.disconnect()

    async def sit_out_first_wait(self) -> None:
        """A new process awaits a replica for a while, however long ago it was lost. Return once that has passed."""
        await self._look.join()
        deadline = time.monotonic() + UNMARKED_SECONDS + 4 * _HURRIED_SECONDS
        while self._wait == "auto" and self.replicas.state == "awaited" and time.monotonic() < deadline:
            await asyncio.sleep(_HURRIED_SECONDS)

    async def send(self, command: tuple[Any, ...]) -> Any:
        return (await self._send_all(command))[0]

    async def send_durably(self, command: tuple[Any, ...], prefix: str) -> Any:
        """Send a write to the shard with this prefix, and return once it may be acknowledged."""
        if self._wait != "auto":
            return await (self._send_and_wait(command, prefix, self._wait) if self._wait else self.send(command))
        self._has_written = True
        if self._looked_at == -math.inf or self.replicas.state == "missing":
            await self._look_if_stale()
        if self.replicas.state == "none":
            return await self.send(command)
        if self.replicas.state == "present":
            return await self._send_and_wait(command, prefix, 1)
        if self.replicas.state == "missing":
            run_id, reply = self._run_id, await self.send(command)
            await self._look_if_stale()
            if self.takes_writes and run_id == self._run_id:
                return reply
        raise Unavailable(
            f"Redis at {self.address} has lost touch with its replica; writes resume once it is known why"
        )

    async def _send_and_wait(self, command: tuple[Any, ...], prefix: str, replicas: int) -> Any:
        async with self._waiting_calls:
            sent = time.monotonic()
            # WAIT covers only its own connection, so it travels with the write.
            reply, _, confirmed = await self._send_all(command, touch(prefix), ("WAIT", replicas, REPLICA_WAIT_MS))
        if confirmed >= replicas:
            return reply
        self.replicas.note_failed_wait(sent)
        raise Unavailable(
            f"Redis at {self.address}: {confirmed} replicas have the write, "
            f"and TICKWHEEL_REDIS_WAIT_REPLICAS is {self._wait}"
        )

    async def _send_all(self, *commands: tuple[Any, ...]) -> list[Any]:
        async with self._calls:
            self._check_presence()
            try:
                return await self._kept.send_all(*commands)
            except exceptions.ReadOnlyError:
                # The address may already lead to the new primary, but only for a new connection.
                await self._kept.drop_all()
                raise

    def _check_presence(self) -> None:
        if self.absence is not None:
            raise Unavailable(f"Redis at {self.address} {self.absence}")

    async def _look_if_stale(self) -> None:
        self._check_presence()
        if time.monotonic() - self._looked_at > _EXCUSED_SECONDS:
            began = time.monotonic()
            await self._look.join()
            if self._looked_at < began - _EXCUSED_SECONDS:
                raise self._failure.with_traceback(None)

    async def _look_for_ever(self) -> None:
        while True:
            await self._look.join()
            is_calm = self.replicas.state in ("none", "present") and self.absence is None and not self.probe.is_cluster
            await asyncio.sleep(_LOOK_SECONDS if is_calm else _HURRIED_SECONDS)

    async def _look_once(self) -> None:
        began, was_missing = time.monotonic(), self.replicas.state == "missing"
        try:
            info, self.is_silent = await self.probe.read_info(), False
            await self._judge(info)
            self._looked_at = began
        except REDIS_ERRORS as error:
            self._failure, self.is_silent = error, True
            # Only in a Cluster is there other work to get on with. A refused password is not an outage.
            if self.probe.is_cluster and not isinstance(error, exceptions.AuthenticationError):
                self.absence = f"is unavailable: {str(error) or type(error).__name__}"
            await self._ask_others(self.address, True)
        if self._wait == "auto" and self._has_written and was_missing != (self.replicas.state == "missing"):
            if not was_missing:
                log.warning("going on without a replica of Redis at %s: a failover would lose writes", self.address)
            elif self.replicas.state == "present":
                log.info("writes wait for a replica of Redis at %s again", self.address)

    async def _judge(self, info: dict[str, Any]) -> None:
        is_replica = info.get("role") == "slave"
        if is_replica or self._run_id not in (None, info.get("run_id")):
            self.replicas.note_other_server()
            await self._kept.drop_all()
        self._run_id = info.get("run_id")
        is_live = not is_replica and live_replicas(info) > 0
        # A replica can report regularly and yet receive nothing, so one that has failed must prove itself.
        if is_live and self._wait == "auto" and self._has_written and self.replicas.state != "present":
            is_live = await self.probe.reaches_replica()
        is_alone = self.replicas.state == "none" and not has_had_replica(info)
        opinion = await self._ask_others(self.address, is_replica or not (is_live or is_alone))
        if is_live:
            self.replicas.note_live()
        elif not is_replica:
            self.replicas.note_lacking(info, opinion, time.monotonic())
        is_cut_off = self.replicas.state == "awaited" and opinion is not None and not opinion.is_primary
        # Even a renewal, which waits for no replica, must not succeed on a primary that may have been replaced.
        self.absence = "is cut off from its replicas, and may have been replaced" if is_cut_off and self._wait else None
        if opinion is None and (is_replica or self.replicas.state in ("awaited", "missing")):
            await self.probe.disconnect()  # the next look goes to wherever the address leads by then
