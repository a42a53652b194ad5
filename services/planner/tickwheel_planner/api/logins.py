"""Trading an API key for tokens, as Spooled's realtime clients do. These routes check their callers themselves."""

from typing import Any

from fastapi import APIRouter, Request, Response

from tickwheel.errors import InvalidInput, Unauthorized, Unavailable
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel_planner.api.auth import bearer_of
from tickwheel_planner.api.bodies import parse_body
from tickwheel_planner.api.context import Context
from tickwheel_planner.api.routing import Body, Model, validate
from tickwheel_planner.api.tokens import TOKEN_START, issue_token, times_of
from tickwheel_planner.dashboard.sign_ins import LIFETIME_SECONDS

router = APIRouter(prefix="/api/v1/auth", include_in_schema=False)
_MOST_BYTES = 4096
_NOT_CACHED = {"Cache-Control": "no-store"}
# An API key itself never expires.
_NEVER_SECONDS = 253_402_214_400


class Login(Body):
    api_key: str


class Refresh(Body):
    refresh_token: str


class Logout(Body):
    refresh_token: str | None = None


class Validation(Body):
    token: str


@router.post("/login")
async def log_in(request: Request, response: Response) -> dict[str, Any]:
    context, key_hash = _context_of(request), hash_key((await _read(request, Login)).api_key.strip())
    access = await _grant_access(context, key_hash, response)
    refresh = await issue_token(context.auth.sign_ins, "refresh", key_hash, context.store.clock.now())
    return access | {"refresh_token": refresh, "refresh_expires_in": LIFETIME_SECONDS["refresh"]}


@router.post("/refresh")
async def refresh(request: Request, response: Response) -> dict[str, Any]:
    context, token = _context_of(request), (await _read(request, Refresh)).refresh_token
    if (key_hash := await context.auth.sign_ins.find("refresh", token)) is None:
        raise Unauthorized("the refresh token is unknown or has expired; log in again")
    return await _grant_access(context, key_hash, response)


@router.post("/logout", status_code=204)
async def log_out(request: Request) -> None:
    auth, bearer = _context_of(request).auth, bearer_of(request.headers.get("authorization", ""))
    await auth.from_bearer(bearer)
    if refresh_token := (await _read(request, Logout)).refresh_token:
        await auth.sign_ins.find("refresh", refresh_token, take=True)
    await auth.sign_ins.find("access", bearer, take=True)
    auth.tokens.forget(bearer)


@router.get("/me")
async def who_am_i(request: Request) -> dict[str, Any]:
    return await _describe(_context_of(request), bearer_of(request.headers.get("authorization", "")))


@router.post("/validate")
async def validate_token(request: Request) -> dict[str, Any]:
    context, token = _context_of(request), (await _read(request, Validation)).token
    try:
        return {"valid": True, **await _describe(context, token)}
    except Unauthorized as refusal:
        return {"valid": False, "error": refusal.message}


def _context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    if not context.is_open:
        raise Unavailable("the planner has not reached Redis yet")
    return context


async def _read(request: Request, model: type[Model]) -> Model:
    """Anyone may send these bodies, so they are kept small."""
    raw = b""
    async for chunk in request.stream():
        if len(raw := raw + chunk) > _MOST_BYTES:
            raise InvalidInput(f"the request is larger than {_MOST_BYTES:,} bytes")
    return validate(model, await parse_body(raw, _context_of(request).store.settings) if raw.strip() else {})


async def _grant_access(context: Context, key_hash: str, response: Response) -> dict[str, Any]:
    await context.auth.from_hash(key_hash)
    response.headers.update(_NOT_CACHED)
    token = await issue_token(context.auth.sign_ins, "access", key_hash, context.store.clock.now())
    return {"access_token": token, "token_type": "Bearer", "expires_in": LIFETIME_SECONDS["access"]}


async def _describe(context: Context, bearer: str) -> dict[str, Any]:
    caller, now = await context.auth.from_bearer(bearer), int(context.store.clock.now() / 1000)
    issued, expires = times_of(bearer) if bearer.startswith(TOKEN_START) else (now, _NEVER_SECONDS)
    return {
        "organization_id": caller.tenant,
        "api_key_id": caller.key_id,
        "role": caller.role,
        "queues": ["*"],
        "issued_at": format_utc(issued * 1000),
        "expires_at": format_utc(expires * 1000),
    }
