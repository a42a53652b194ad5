"""The gRPC server, with the standard services for health and reflection."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from tickwheel.errors import SetupError
from tickwheel.internal.runtime.lifecycle import Lifecycle, first_of
from tickwheel.internal.tasks import cancel_all
from tickwheel_planner.api.auth import Role
from tickwheel_planner.api.context import Context
from tickwheel_planner.grpc_api import GrpcPort, messages, unary
from tickwheel_planner.grpc_api.calls import Call, Endpoint, guarded
from tickwheel_planner.grpc_api.one_way_stream import OneWayStream
from tickwheel_planner.grpc_api.streams import Streams
from tickwheel_planner.grpc_api.two_way_stream import TwoWayStream

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 4
# A request has one payload or result, which can be several times longer as a Struct than as JSON.
_PAYLOADS_IN_A_REQUEST = 16
_OPTIONS = {
    # Pings find a worker whose machine has vanished, and workers may send their own.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.min_ping_interval_without_data_ms": 5000,
    "grpc.max_concurrent_streams": 1000,
}
_HANDLER_KINDS: dict[tuple[bool, bool], Any] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


def _endpoints(streams: Streams) -> dict[str, tuple[Role, Endpoint]]:
    async def stream_jobs(call: Call, request: messages.StreamJobsRequest) -> None:
        await OneWayStream(streams, call).serve(request)

    async def process_jobs(call: Call, _requests: object) -> None:
        await TwoWayStream(streams, call).serve()

    return {
        "Enqueue": ("write", unary.enqueue),
        "GetJob": ("read", unary.get_job),
        "GetQueueStats": ("read", unary.get_queue_stats),
        "Dequeue": ("worker", unary.dequeue),
        "Complete": ("worker", unary.complete),
        "Fail": ("worker", unary.fail),
        "RenewLease": ("worker", unary.renew_lease),
        "StreamJobs": ("worker", stream_jobs),
        "ProcessJobs": ("worker", process_jobs),
        "Register": ("worker", unary.register),
        "Heartbeat": ("worker", unary.heartbeat),
        "Deregister": ("worker", unary.deregister),
    }


@asynccontextmanager
async def serving(port: GrpcPort, context: Context, lifecycle: Lifecycle) -> AsyncIterator[asyncio.Task[None]]:
    settings, streams = context.store.settings, Streams(lifecycle.stopping)
    longest = min(settings.max_request_bytes, _PAYLOADS_IN_A_REQUEST * settings.max_payload_bytes + 65_536, 2**31 - 1)
    options = _OPTIONS | {"grpc.so_reuseport": int(port.is_shared), "grpc.max_receive_message_length": longest}
    server, checks = grpc.aio.server(options=list(options.items())), health.aio.HealthServicer()
    names = _add_services(server, context, _endpoints(streams))
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    _add_reflection(server, names)

    async def show_health() -> None:
        for name in ("", *names):
            await checks.set(name, "SERVING" if context.is_open and lifecycle.health.is_ready() else "NOT_SERVING")

    async def run() -> None:
        while not lifecycle.stopping.is_set():
            await first_of(lifecycle.stopping.wait(), timeout=0.5)
            await show_health()
        await server.stop(_CLOSING_SECONDS)
        if streams.tasks:
            await asyncio.wait(streams.tasks, timeout=1)

    address = f"[{port.host}]:{port.port}" if ":" in port.host else f"{port.host}:{port.port}"
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise SetupError(f"cannot listen on {address}; choose another --grpc-port") from None
    await show_health()
    await server.start()
    log.info("the planner serves gRPC on %s", address)
    try:
        yield lifecycle.spawn("grpc", run())
    finally:
        await server.stop(None)
        await cancel_all(streams.tasks)


def _add_services(
    server: grpc.aio.Server, context: Context, endpoints: Mapping[str, tuple[Role, Endpoint]]
) -> list[str]:
    services = messages.DESCRIPTOR.services_by_name.values()
    for service in services:
        handlers = {
            method.name: _HANDLER_KINDS[method.client_streaming, method.server_streaming](
                guarded(context, *endpoints[method.name]),
                getattr(messages, method.input_type.name).FromString,
                getattr(messages, method.output_type.name).SerializeToString,
            )
            for method in service.methods
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    return [service.full_name for service in services]


def _add_reflection(server: grpc.aio.Server, names: list[str]) -> None:
    pool = messages.DESCRIPTOR.pool
    for module in (health_pb2, reflection_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server, pool)
