"""The executor's duties, put together."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack, suppress

from tickwheel.errors import TickwheelError
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.health_server import serve_health
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Alarm, on_beat, persist, repeat
from tickwheel.internal.runtime.tracing import is_tracing_on
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import new_member_id
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel_executor.claims import Claims
from tickwheel_executor.drain import Drain
from tickwheel_executor.feed import Feed
from tickwheel_executor.lane import Lane
from tickwheel_executor.lease_keeper import LeaseKeeper
from tickwheel_executor.options import Options
from tickwheel_executor.presence import Presence, set_up
from tickwheel_executor.rescuer import Rescuer
from tickwheel_executor.runners import open_runners
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.slots import Slots
from tickwheel_executor.work import Work

log = logging.getLogger(__name__)

_LEAVING_SECONDS = 2.0
_GUARD_CHECK_SECONDS = 1.0


async def serve(options: Options, lifecycle: Lifecycle, settings: Settings, listener: socket.socket | None) -> None:
    health, executor_id, topics = lifecycle.health, new_member_id(), Topics(settings)
    async with AsyncExitStack() as service:
        service.enter_context(serve_health(health.answer, listener))
        store = await service.enter_async_context(lifecycle.opened(Store(settings)))
        guard = Guard()
        lifecycle.spawn("guard", _keep_guarded(guard))
        lifespan = await service.enter_async_context(AsyncExitStack())
        runners = await lifespan.enter_async_context(open_runners(options, guard))
        if is_tracing_on():
            from tickwheel_executor.tracing import trace_attempts

            runners = lifespan.enter_context(trace_attempts(options.app)).wrap(runners)
        await lifecycle.unless_stopped(persist("declaring schedules", lambda: set_up(store, options, executor_id)))

        claimer = Claimer(executor_id, round(options.lease_seconds * 1000), dict.fromkeys(runners, True))
        work = Work(store, claimer, runners, Slots(options.concurrency, options.threads), lifecycle)
        feeds: dict[str, Feed] = {}
        claims, rescue_alarm = Claims(store, work, feeds, lifecycle), Alarm()
        work.slots.on_free, work.on_suspect_done = claims.fill_soon, rescue_alarm.ring
        presence = Presence(
            store,
            options,
            work,
            feeds,
            lambda lane: Feed(Lane(lane), store, topics, work.thread_types, claims.unreachable, claims.fill_soon),
        )
        drain = Drain(work, guard, lifecycle, options.drain_seconds)
        keeper = LeaseKeeper(settings, work.attempts, options.lease_seconds, drain.because_of)
        work.on_start = keeper.rouse
        service.enter_context(keeper.running())

        announcing = lifecycle.spawn("presence", repeat("presence", presence.run_once, health))
        lifecycle.spawn(
            "rescue", repeat("rescue", Rescuer(store, work, feeds, lifecycle).run_once, health, rescue_alarm)
        )
        lifecycle.spawn("lease keeper", keeper.outlive())
        health.require("kafka", lambda: all(feed.consumer.has_joined for feed in feeds.copy().values()))
        log.info("executor %s serves %s with %s", executor_id, ", ".join(options.served_queues), ", ".join(runners))
        await lifecycle.stopping.wait()

        # Intake first, then running work, and leases last.
        presence.status = "draining"
        for feed in feeds.values():
            feed.consumer.stop()
        await drain.let_jobs_finish()
        announcing.cancel()
        with suppress(TickwheelError):
            await store.members.withdraw("executor", executor_id)
        await asyncio.gather(*(asyncio.to_thread(feed.consumer.join, _LEAVING_SECONDS) for feed in feeds.values()))
        try:
            await lifespan.aclose()
        finally:
            await drain.abandon_the_rest()


async def _keep_guarded(guard: Guard) -> None:
    while True:
        guard.keep_running()
        await asyncio.sleep(on_beat(_GUARD_CHECK_SECONDS))
