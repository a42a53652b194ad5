"""The planner's duties, put together."""

import asyncio
import logging
import socket
from contextlib import ExitStack, closing, nullcontext

from tickwheel.errors import SetupError
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.cluster_gauges import export_cluster_gauges
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Alarm, repeat
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.runtime.tracing import is_tracing_on
from tickwheel.internal.store import Store
from tickwheel.internal.store.events.backlog_samples import sample_backlog
from tickwheel_planner.api import create_app
from tickwheel_planner.api.context import Context
from tickwheel_planner.grpc_api import GrpcPort
from tickwheel_planner.http_server import CLOSING_SECONDS, HttpServer
from tickwheel_planner.intake import Intake
from tickwheel_planner.planning import Planning

log = logging.getLogger(__name__)

_SHORTEST_KEY = 10


async def serve(
    lifecycle: Lifecycle, settings: Settings, listener: socket.socket, grpc_port: GrpcPort | None = None
) -> None:
    if len(settings.admin_key) < _SHORTEST_KEY:
        raise SetupError(
            f"set TICKWHEEL_ADMIN_KEY to a secret of at least {_SHORTEST_KEY} characters, "
            "such as the output of `openssl rand -hex 24`"
        )
    health, store, topics = lifecycle.health, Store(settings), Topics(settings)
    context = Context(store, health, lifecycle.stopping)
    app, tracing = create_app(context), ExitStack()
    if is_tracing_on():
        from tickwheel_planner.tracing import trace_submits

        app = tracing.enter_context(trace_submits(app, store))
    server, address = HttpServer(app, settings.http_timeout_seconds), listener.getsockname()[:2]
    # It listens before Redis answers, so that producers get a 503 and probes a reason.
    serving = lifecycle.spawn("http", server.serve([listener]))
    async with grpc_port.serving(context, lifecycle) if grpc_port else nullcontext() as grpc, lifecycle.opened(store):
        with tracing, closing(ConfirmingProducer(settings)) as producer, export_cluster_gauges(store, context.lag):
            if settings.journal:
                gate = store.shards.journal
                gate.holds_acknowledgements = True
                lifecycle.spawn("journal hints", store.shards.listen("journalled", gate.note_confirmation))
            context.is_open, alarm = True, Alarm()
            ownership = Ownership(store, "planner", on_gain=alarm.ring, on_work=alarm.ring)
            planning, intake = (
                Planning(store, lambda: ownership.shards),
                Intake(store, context.admission, topics, producer, health),
            )
            owning = lifecycle.spawn("ownership", repeat("ownership", ownership.run_once, health))
            lifecycle.spawn("planning", repeat("planning", planning.run_once, health, alarm))
            lifecycle.spawn(
                "hints", store.shards.listen("plan", lambda shard: alarm.ring() if shard in ownership.shards else None)
            )
            if store.shards.is_cluster:
                lifecycle.spawn("copies", repeat("copying tenants and queues", context.admission.keep_copies))
            sample = repeat("sampling the backlog", lambda: sample_backlog(store.shards, ownership.shards))
            lifecycle.spawn("backlog", sample)
            lifecycle.spawn("long polls", context.long_poll.wake_waiters())
            lifecycle.spawn("endings", context.endings.listen())
            lifecycle.spawn("events", repeat("reading live events", context.hub.read_once, alarm=context.hub.alarm))
            lifecycle.spawn("listening", repeat("listening for events", context.hub.renew_once))
            # The intake is not a condition of readiness, because the API works while Kafka is away.
            lifecycle.spawn("intake", repeat("intake", intake.run_once, alarm=intake.alarm))
            intake.consumer.start()
            log.info("planner %s listens on http://%s:%d", ownership.id, *address)

            await lifecycle.stopping.wait()
            server.stop()
            context.hub.close()
            context.endings.wake_all()
            intake.consumer.stop()
            owning.cancel()
            await ownership.leave()
            await asyncio.wait([serving, grpc or serving], timeout=CLOSING_SECONDS + 1)
            await asyncio.to_thread(intake.consumer.join, 2)
            await context.lag.close()
