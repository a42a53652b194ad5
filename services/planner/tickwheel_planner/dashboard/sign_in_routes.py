"""Signing in and out. Keys and links arrive in headers, which no other site can make a browser send."""

from fastapi import APIRouter, Request, Response

from tickwheel import __version__
from tickwheel.errors import Unauthorized
from tickwheel_planner.api.auth import Authenticator, Caller, bearer_hash
from tickwheel_planner.api.errors import json_response
from tickwheel_planner.dashboard.sign_ins import LIFETIME_SECONDS

router = APIRouter(prefix="/dashboard", include_in_schema=False)
_PRIVATE = {"Cache-Control": "no-store"}
_USED_LINK = "that link has been used or has expired; sign in with an API key"


@router.get("/sign-in")
async def get_viewer(request: Request) -> Response:
    """Who is signed in, or null: a first visit is no error."""
    auth = _auth(request)
    if not (cookie := auth.sign_ins.cookie_of(request)):
        return json_response(None, headers=_PRIVATE)
    try:
        return _viewer(auth, await auth.from_hash(await auth.sign_ins.key_hash_of(request, cookie)), cookie)
    except Unauthorized:
        return json_response(None, headers=_PRIVATE)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    auth = _auth(request)
    if (link := request.headers.get("x-sign-in-link")) is None:
        key_hash = bearer_hash(request.headers.get("authorization", ""))
    elif not (key_hash := await auth.sign_ins.find("link", link) or ""):
        raise Unauthorized(_USED_LINK)
    caller = await _reader(auth, key_hash)
    cookie = await auth.sign_ins.issue("cookie", key_hash)
    response = _with_cookie(_viewer(auth, caller, cookie), request, cookie, LIFETIME_SECONDS["cookie"])
    if earlier := auth.sign_ins.cookie_of(request):
        await auth.sign_ins.find("cookie", earlier, take=True)
    # The link is used up last, so that it can be tried again if Redis fails any step before.
    if link is not None and not await auth.sign_ins.find("link", link, take=True):
        raise Unauthorized(_USED_LINK)
    return response


@router.delete("/sign-in")
async def sign_out(request: Request) -> Response:
    sign_ins = _auth(request).sign_ins
    if not (cookie := sign_ins.cookie_of(request)):
        return Response(status_code=204)
    sign_ins.check_csrf(request, cookie)
    await sign_ins.find("cookie", cookie, take=True)
    return _with_cookie(Response(status_code=204), request, "", 0)


@router.post("/links")
async def create_link(request: Request) -> Response:
    """A link that signs in once. It takes the key itself, or a cookie could renew itself for ever."""
    auth, key_hash = _auth(request), bearer_hash(request.headers.get("authorization", ""))
    await _reader(auth, key_hash)
    # Browsers do not send a fragment, so the token reaches no proxy's log.
    path = f"/#/sign-in/{await auth.sign_ins.issue('link', key_hash)}"
    return json_response({"path": path, "expires_in_seconds": LIFETIME_SECONDS["link"]}, 201, _PRIVATE)


def _auth(request: Request) -> Authenticator:
    auth: Authenticator = request.app.state.context.auth
    return auth


async def _reader(auth: Authenticator, key_hash: str) -> Caller:
    caller = await auth.from_hash(key_hash)
    caller.require("read")
    return caller


def _viewer(auth: Authenticator, caller: Caller, cookie: str) -> Response:
    viewer = {"tenant": caller.tenant, "role": caller.role, "csrf_token": auth.sign_ins.csrf_token(cookie)}
    return json_response(viewer | {"version": __version__}, headers=_PRIVATE)


def _with_cookie(response: Response, request: Request, value: str, seconds: int) -> Response:
    # Origin says how the browser sees us, whatever proxy stands between.
    is_https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
    name = _auth(request).sign_ins.cookie_name
    response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="strict", secure=is_https)
    return response
