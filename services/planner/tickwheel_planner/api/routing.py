"""Declaring routes. Each must name its role, and the caller is checked before any of the body is read."""

import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, TypeVar, get_type_hints
from urllib.parse import quote, unquote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.convertors import Convertor, register_url_convertor
from starlette.types import ASGIApp, Receive, Scope, Send

from tickwheel.errors import InvalidInput, Unavailable
from tickwheel.internal.model.problems import invalid_input, unknown_name
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import digest
from tickwheel.internal.store.queries.sizes import Measured
from tickwheel.replies import ErrorReply
from tickwheel_planner.api.auth import Caller, Role
from tickwheel_planner.api.bodies import parse_body, read_body
from tickwheel_planner.api.context import Context
from tickwheel_planner.api.in_flight import share_of
from tickwheel_planner.api.paging import Page, requested_page
from tickwheel_planner.api.reply_size import ReplySize

Model = TypeVar("Model", bound=BaseModel)
Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])

_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorReply, "description": description}
    for status, description in {
        401: "The API key is missing, unknown or revoked.",
        403: "The key's role does not allow this.",
        404: "The tenant has no such thing.",
        409: "The request contradicts what is stored.",
        413: "The request or a payload is too large.",
        422: "The request is not valid; the message names the cause.",
        429: "The tenant is over a quota; see Retry-After.",
        503: "Redis is away or full; the request may be repeated.",
    }.items()
}
# Of any other parameter that is repeated, FastAPI would keep only the last value.
_REPEATABLE_PARAMETERS = {"tag"}
_IDEMPOTENCY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Makes the request safe to repeat for ten minutes.",
    "schema": {"type": "string", "maxLength": 255},
}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Call(Request):
    """A request whose caller is known."""

    context: Context
    store: Store
    caller: Caller
    tenant: str

    def queue_id(self, queue_name: str) -> str:
        return queue_id_of(self.tenant, queue_name)

    async def queue_ids(self, queue_name: str | None = None) -> list[str]:
        """Return the id of one of the tenant's queues, or the ids of all of them."""
        return (
            [self.queue_id(queue_name)]
            if queue_name is not None
            else list(await self.store.queues.of_tenant(self.tenant))
        )

    def request_name(self) -> str | None:
        """Return what stands in the store for this request's Idempotency-Key."""
        if not (key := self.headers.get("idempotency-key")):
            return None
        if len(key) > 255:
            raise InvalidInput("the Idempotency-Key header is longer than 255 characters")
        generation = self.caller.generation
        return digest(f"{self.tenant}/{generation}" if generation else self.tenant, key)

    def reply_size(self, of: Measured, may_be_short: bool) -> ReplySize:
        return ReplySize(self.store.shards, share_of(self.scope), of, may_be_short)

    async def read_bytes(self) -> bytes:
        return await read_body(self, self.store.settings)

    async def parse(self, raw: bytes) -> Any:
        return await parse_body(raw, self.store.settings)

    async def read_json(self) -> Any:
        """Return the body, whatever type it claims to have. An empty one is an empty object."""
        return await self.parse(raw) if (raw := await self.read_bytes()) and not raw.isspace() else {}

    async def read(self, model: type[Model]) -> Model:
        return validate(model, await self.read_json())


def validate(model: type[Model], value: Any) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise invalid_input(error, model) from None


Paging = Annotated[Page, Depends(requested_page)]


class Routes:
    """A group of routes. `body` only documents a route; the endpoint reads it with `Call.read`."""

    def __init__(self, tag: str, prefix: str = "/api/v1") -> None:
        self.bodies: list[Any] = []
        self._tag = tag
        self._prefix = prefix
        self._declared: list[dict[str, Any]] = []

    def __call__(
        self, method: str, path: str, role: Role, *, body: Any = None, repeatable: bool = False, **options: Any
    ) -> Callable[[Endpoint], Endpoint]:
        extra: dict[str, Any] = {"x-role": role, "security": [{"apiKey": []}]}
        if repeatable:
            extra["parameters"] = [_IDEMPOTENCY_HEADER]
        if body is not None:
            self.bodies.append(body)
            schema = {"$ref": f"#/components/schemas/{body.__name__}"}
            extra["requestBody"] = {"required": _is_required(body), "content": {"application/json": {"schema": schema}}}

        def declare(endpoint: Endpoint) -> Endpoint:
            self._declared.append(
                {
                    "path": self._prefix + path.replace("}", ":name}"),
                    "endpoint": endpoint,
                    "methods": [method],
                    "operation_id": endpoint.__name__,
                    "tags": [self._tag],
                    "openapi_extra": extra,
                    **options,
                    "responses": _ERRORS | options.get("responses", {}),
                }
            )
            return endpoint

        return declare

    def add_to(self, app: FastAPI) -> None:
        for route in self._declared:
            app.router.add_api_route(**route, route_class_override=_GuardedRoute)


def _is_required(body: Any) -> bool:
    return not hasattr(body, "model_fields") or any(field.is_required() for field in body.model_fields.values())


class _GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, role = super().get_route_handler(), (self.openapi_extra or {})["x-role"]
        # FastAPI has nothing to do for an endpoint that takes only the call and makes its own response.
        if get_type_hints(self.endpoint) == {"call": Call, "return": Response}:
            handle = self.endpoint
        dependants = [self.dependant, *self.dependant.dependencies]
        known = {field.alias for dependant in dependants for field in dependant.query_params}

        async def guard(request: Request) -> Response:
            call = Call(request.scope, request.receive)
            call.context = context = request.app.state.context
            call.caller = await context.auth.from_request(call)
            call.caller.require(role)
            # A repeat may find nothing left to do, and must not pass for a change that the journal has.
            if not context.is_open or (role in ("write", "admin") and request.scope["method"] != "GET"):
                context.store.shards.journal.check_writable()
            if not context.is_open:
                raise Unavailable("the planner has not reached Redis yet")
            call.store, call.tenant = context.store, call.caller.tenant
            # A filter that was silently ignored would give a wrong answer.
            for name in call.query_params if request.scope["query_string"] else ():
                if name not in known:
                    raise InvalidInput(f"{name[:80]}: {unknown_name('parameter', name, known)}")
                if name not in _REPEATABLE_PARAMETERS and len(call.query_params.getlist(name)) > 1:
                    raise InvalidInput(f"{name}: is given more than once; give it once")
            response = await handle(call)
            # The reply to a change must go out whatever it costs, since the change has been made.
            if request.scope["method"] == "GET":
                share_of(request.scope).grow_now(len(getattr(response, "body", b"")))
            return response

        return guard


class _Name(Convertor[str]):
    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("name", _Name())


def keep_slashes_in_names(app: ASGIApp) -> ASGIApp:
    """Route on the path as it was sent, so that an encoded slash stays within its name."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if b"%" in scope["raw_path"]:
            segments = scope["raw_path"].decode(errors="replace").split("/")
            scope["path"] = "/".join(
                re.sub(r"[%/\n]", lambda match: quote(match[0], safe=""), unquote(each)) for each in segments
            )
        await app(scope, receive, send)

    return route
