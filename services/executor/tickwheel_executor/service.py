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
from tickwheel_executor.claims import Claims
from tickwheel_executor.direct_claims import DirectClaims
from tickwheel_executor.direct_queues import DirectQueues
from tickwheel_executor.drain import Drain
from tickwheel_executor.handoffs import Handoffs
from tickwheel_executor.lease_keeper import LeaseKeeper
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.options import Options
from tickwheel_executor.presence import Presence, set_up
from tickwheel_executor.queue_consumer import QueueConsumer
from tickwheel_executor.rescuer import Rescuer
from tickwheel_executor.runners import open_runners
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.slots import Slots
from tickwheel_executor.unreachable_shards import UnreachableShards

log = logging.getLogger(__name__)

_LEAVING_SECONDS = 2.0
_GUARD_CHECK_SECONDS = 1.0


async def serve(options: Options, lifecycle: Lifecycle, settings: Settings, listener: socket.socket | None) -> None:
    health, executor_id, topics = lifecycle.health, new_member_id(), Topics(settings)
    async with AsyncExitStack() as service:
        service.enter_context(serve_health(health.answer, listener))
        store = await service.enter_async_context(lifecycle.opened(Store(settings)))
        terms = LeaseTerms.of(options.lease_seconds)
        guard = Guard(executor_id, terms)
        lifecycle.spawn("guard", _keep_guarded(guard))
        lifespan = await service.enter_async_context(AsyncExitStack())
        runners = await lifespan.enter_async_context(open_runners(options, guard))
        if is_tracing_on():
            from tickwheel_executor.tracing import trace_attempts

            runners = lifespan.enter_context(trace_attempts(options.app)).wrap(runners)
        await lifecycle.unless_stopped(persist("declaring schedules", lambda: set_up(store, options, executor_id)))

        slots = Slots(options.concurrency, options.threads)
        running_jobs = RunningJobs(store, executor_id, terms, runners, slots, lifecycle)
        consumers: dict[str, QueueConsumer] = {}
        unreachable, rescue_alarm = UnreachableShards(running_jobs, lifecycle), Alarm()
        direct = DirectQueues(store, DirectClaims(store, running_jobs, unreachable, lifecycle), lifecycle)
        claims = Claims(store, running_jobs, consumers, direct, unreachable, lifecycle)
        rescuer = Rescuer(store, running_jobs, consumers, direct, unreachable, lifecycle)
        direct.on_due = claims.fill_soon
        running_jobs.finisher.finish_holders = Handoffs(running_jobs, claims.spare_slots).finish
        running_jobs.slots.on_free, running_jobs.on_quarantined_done = claims.fill_soon, rescue_alarm.ring

        def make_consumer(queue_id: str) -> QueueConsumer:
            queue = ServedQueue(queue_id)
            return QueueConsumer(queue, store, topics, running_jobs.thread_types, unreachable, claims.fill_soon)

        presence = Presence(store, options, running_jobs, consumers, make_consumer, direct)
        drain = Drain(running_jobs, guard, lifecycle, options.drain_seconds)
        keeper = LeaseKeeper(settings, running_jobs, guard, drain.because_of)
        running_jobs.on_start = keeper.wake
        service.enter_context(keeper.running())
        guard.on_exit("lost")

        announcing = lifecycle.spawn("presence", repeat("presence", presence.run_once, health))
        lifecycle.spawn("rescue", repeat("rescue", rescuer.run_once, health, rescue_alarm))
        lifecycle.spawn("lease keeper", keeper.raise_if_it_dies())
        health.require(
            "kafka", lambda: all(each.kafka.has_joined or each.kafka.refusal for each in consumers.copy().values())
        )
        # A handler may block the event loop. Its timeout and TICKWHEEL_STUCK_SECONDS bound that.
        health.runs_users_code = lambda: bool(running_jobs.attempts) or health.is_stopping
        log.info("executor %s serves %s with %s", executor_id, ", ".join(options.served_queues), ", ".join(runners))
        await lifecycle.stopping.wait()

        # The executor stops reading Kafka first, then lets running jobs finish, and stops renewing leases last.
        presence.status = "draining"
        for consumer in consumers.values():
            consumer.kafka.stop()
        await drain.let_jobs_finish()
        announcing.cancel()
        with suppress(TickwheelError):
            await store.members.withdraw("executor", executor_id)
        await asyncio.gather(
            *(asyncio.to_thread(consumer.kafka.join, _LEAVING_SECONDS) for consumer in consumers.values())
        )
        try:
            await lifespan.aclose()
        finally:
            await drain.abandon_the_rest()


async def _keep_guarded(guard: Guard) -> None:
    while True:
        guard.keep_running()
        await asyncio.sleep(on_beat(_GUARD_CHECK_SECONDS))
