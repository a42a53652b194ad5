"""The HTTP API."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from pydantic import TypeAdapter
from starlette.types import ASGIApp

from tickwheel import __version__
from tickwheel.internal.runtime.health import PATHS
from tickwheel_planner.api import (
    cluster,
    dead_letters,
    events,
    insights,
    jobs,
    keys,
    list_schedules,
    logins,
    logs,
    matching_jobs,
    queues,
    schedule_runs,
    schedule_sets,
    schedules,
    submitting,
    tasks,
    tenants,
    waits,
    webhooks,
    websocket,
    workers,
    workflow_submitting,
    workflows,
)
from tickwheel_planner.api.context import Context
from tickwheel_planner.api.errors import handle_errors
from tickwheel_planner.api.in_flight import count_bytes_in_flight
from tickwheel_planner.api.lingering import linger_before_closing
from tickwheel_planner.api.routing import keep_slashes_in_names
from tickwheel_planner.dashboard.mounting import add_dashboard

# Fixed paths such as /jobs/dlq come before those with an id in the same place.
_GROUPS = [
    module.route
    for module in (
        submitting,
        workers,
        dead_letters,
        matching_jobs,
        jobs,
        logs,
        waits,
        workflow_submitting,
        workflows,
        list_schedules,
        schedule_sets,
        schedules,
        schedule_runs,
        queues,
        keys,
        events,
        webhooks,
        tenants,
        cluster,
        insights,
        tasks,
    )
]


def create_app(context: Context) -> ASGIApp:
    app = FastAPIOffline(
        title="Tickwheel",
        version=__version__,
        summary="A distributed job scheduler. Each route's x-role is the least role that may use it.",
        redoc_url=None,
        redirect_slashes=False,
        # Swagger would otherwise send the document to a validator on the internet.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.context = context
    handle_errors(app)
    for path in PATHS:
        app.add_api_route(path, _health_endpoint(context, path), include_in_schema=False)
    for group in _GROUPS:
        group.add_to(app)
    app.include_router(logins.router)
    app.include_router(websocket.router)
    add_dashboard(app)
    _complete_document(app)
    return count_bytes_in_flight(linger_before_closing(keep_slashes_in_names(app)), context.in_flight)


def _health_endpoint(context: Context, path: str) -> Callable[[Request], Any]:
    answer, may_block = context.health.answer, context.health.may_block(path)

    async def endpoint(request: Request) -> Response:
        reply = await asyncio.to_thread(answer, path, request.headers) if may_block else answer(path, request.headers)
        return Response(reply.body, reply.status, reply.headers)

    return endpoint


def _complete_document(app: FastAPI) -> None:
    """Add to the OpenAPI document what FastAPI cannot see: the bodies, which routes read themselves, and the key."""
    describe_routes = app.openapi

    def describe() -> dict[str, Any]:
        components = (document := describe_routes())["components"]
        if "securitySchemes" not in components:
            components["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
            bodies = [(body, "validation", TypeAdapter(body)) for group in _GROUPS for body in group.bodies]
            _, schemas = TypeAdapter.json_schemas(bodies, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
            components["schemas"] |= schemas["$defs"]
        return document

    app.openapi = describe  # type: ignore[method-assign]
