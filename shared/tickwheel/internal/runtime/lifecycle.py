"""Starting a service, and stopping it in good order."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import uvloop

from tickwheel.errors import TickwheelError
from tickwheel.internal.handlers.event_loops import run_despite_exits
from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.runtime import metrics
from tickwheel.internal.runtime.data_watch import DataWatch
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.health_server import serve_health
from tickwheel.internal.runtime.joint_health import JointHealth
from tickwheel.internal.runtime.journal.watch import JournalWatch
from tickwheel.internal.runtime.loops import persist, repeat
from tickwheel.internal.runtime.redis_watch import RedisWatch
from tickwheel.internal.runtime.siblings import Siblings
from tickwheel.internal.store import Store
from tickwheel.internal.tasks import cancel_all

log = logging.getLogger(__name__)


class Lifecycle:
    """Owns a service's tasks. One that dies stops the service, which then says why."""

    def __init__(self, service: str, health: Health | None = None) -> None:
        self.health = health or Health(service)
        self.stopping = asyncio.Event()
        # A second signal sets this.
        self.hurried = asyncio.Event()
        self.failure: BaseException | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        metrics.READY.labels(service).set_function(self.health.is_ready)

    def spawn(self, name: str, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work, name=name)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def stop(self, why: str, failure: BaseException | None = None) -> None:
        self.failure = self.failure or failure
        if not self.stopping.is_set():
            log.info("stopping: %s", why)
            self.health.is_stopping = True
            self.stopping.set()

    def on_signal(self, name: str) -> None:
        if self.stopping.is_set():
            self.hurried.set()
        self.stop(f"received {name}")

    async def unless_stopped(self, work: Coroutine[Any, Any, Any]) -> None:
        """Do a step of starting up, which may wait a long time for a server. Raises `Stopped` if the service stops."""
        task = self.spawn("start", work)
        await first_of(asyncio.shield(task), self.stopping.wait())
        if not task.done() or task.exception():
            raise Stopped

    @asynccontextmanager
    async def opened(self, store: Store) -> AsyncIterator[Store]:
        """Yield the store once Redis answers. The service's tasks end before it closes."""
        try:
            if store.settings.journal:
                await self._open_with_journal(store)
            else:
                await self.unless_stopped(persist("connecting", store.open))
            metrics.CLOCK_SKEW.labels(self.health.service).set_function(lambda: store.clock.skew_ms() / 1000)
            watch = RedisWatch(store.shards)
            self.health.redis_warnings = watch.warnings
            self.spawn("redis watch", repeat("watching Redis", watch.run_once))
            self.spawn("data watch", repeat("watching the data", DataWatch(store, self.health.service).run_once))
            yield store
        finally:
            await self.cancel_tasks()
            await store.close()

    async def _open_with_journal(self, store: Store) -> None:
        watch = JournalWatch(store, JournalTopic(store.settings), self.health)
        await self.unless_stopped(persist("connecting", watch.open_store))
        self.spawn("journal watch", repeat("watching the journal", watch.run_once))

    async def cancel_tasks(self) -> None:
        await cancel_all(self._tasks)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            if not isinstance(error, TickwheelError):
                log.error("the task %r died", task.get_name(), exc_info=error)
            self.stop(f"{task.get_name()} failed", error)


class Stopped(Exception):
    """The service was stopped before it had started."""


async def first_of(*waits: Awaitable[Any], timeout: float | None = None) -> None:
    futures = [asyncio.ensure_future(wait) for wait in waits]
    try:
        await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for future in futures:
            if not future.cancel() and not future.cancelled():
                future.exception()  # the caller has its own way to learn of it


def run_service(
    service: str, serve: Callable[[Lifecycle], Awaitable[None]], siblings: Siblings | None, metrics_key: str
) -> None:
    """Run until SIGTERM or Ctrl-C. Raises `TickwheelError` if the service stopped for any other reason."""

    joint = JointHealth(service, siblings, metrics_key) if siblings else None

    async def main() -> BaseException | None:
        lifecycle, loop = Lifecycle(service, joint or Health(service, metrics_key)), asyncio.get_running_loop()
        for each in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(each, lifecycle.on_signal, each.name)
        if joint:
            joint.loop = loop
            # systemd signals every process, and the parent then does so again. So a second SIGTERM must not cut the
            # drain short.
            loop.add_signal_handler(signal.SIGTERM, lifecycle.stop, "received SIGTERM")
        try:
            await serve(lifecycle)
        except Stopped:
            pass
        finally:
            await lifecycle.cancel_tasks()
        return lifecycle.failure

    # Jobs make many short-lived objects and few cycles, and a collection in mid-burst makes jobs late.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    with serve_health(joint.answer_sibling, siblings.own) if joint and siblings else nullcontext():
        failure = run_despite_exits(main(), uvloop.new_event_loop)
    if failure is not None:
        raise failure if isinstance(failure, TickwheelError) else TickwheelError(f"the {service} failed: {failure!r}")
